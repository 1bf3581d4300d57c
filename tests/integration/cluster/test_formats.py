"""Data written by earlier releases must load completely. On failure, write a migration; never change the samples."""

import asyncio
import json
import shutil
from pathlib import Path
from uuid import uuid4

import pytest

from ruleout.clock import get_utc_now
from ruleout.config.settings import Settings
from ruleout.ports.event_store import Lease
from ruleout_cli.bootstrap.container import ProcessConfig
from ruleout_cli.bootstrap.lifecycle import run_roles
from ruleout_cli.bootstrap.storage import open_storage
from ruleout_gateway.application.incident_alerts import load_alert_groups
from ruleout_gateway.auth.tokens import TokenStore
from ruleout_orchestrator.workflow.projection import build_result
from ruleout_orchestrator.workflow.state_machine import apply_event
from tests.support.backups import make_cli_runner, read_store_items

SAMPLE_DIRECTORY = Path(__file__).parents[2] / "formats/1"
EXPECTED = json.loads((SAMPLE_DIRECTORY / "expected.json").read_text("utf-8"))
RESULTS = {name: investigation["result"] for name, investigation in EXPECTED["investigations"].items()}
CONCLUDED = RESULTS["concluded"]


@pytest.fixture(params=["data folder", "backup on SQLite", "backup on MongoDB"])
def settings(request, tmp_path):
    url = None
    if request.param == "data folder":
        shutil.copytree(SAMPLE_DIRECTORY / "data", tmp_path / "data")
    elif request.param == "backup on MongoDB":
        url = f"mongodb://127.0.0.1:{request.getfixturevalue('mongo_port')}/{uuid4().hex}"
    return Settings(data=tmp_path / "data", mongo_url=url)


@pytest.fixture
def ruleout(settings, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    run = make_cli_runner(monkeypatch, capsys)

    def run_cli(*arguments):
        code, out, errors = run(settings, *arguments)
        assert code == 0, errors
        return out

    if not settings.data.exists():
        run_cli("restore", SAMPLE_DIRECTORY / "backup.gz")
    return run_cli


def select_expected_fields(actual, expected):
    """Return `actual` without the fields that `expected` lacks, because a later release may add fields."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {name: select_expected_fields(actual[name], value) for name, value in expected.items() if name in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_expected_fields, actual, expected))
    return actual


def test_stored_format_replays_event_logs_and_loads_all_records(ruleout, settings):
    async def verify_store():
        async with open_storage(settings) as storage:
            for investigation in EXPECTED["investigations"].values():
                expected, state = investigation["result"], None
                entries = await storage.store.list_entries(expected["id"])
                assert [entry.version for entry in entries] == list(range(1, investigation["entries"] + 1))
                for entry in entries:
                    state, _ = apply_event(state, entry.event)
                for result in (build_result(state), await storage.store.get_result(expected["id"])):
                    assert select_expected_fields(result.model_dump(mode="json"), expected) == expected
            (group,) = await load_alert_groups(storage.records, RESULTS["alerted"]["id"])
            assert (group.first.service, len(group.firings)) == ("ledger", 1)
            token = await TokenStore(storage.records, get_utc_now, {}).find_by_secret(EXPECTED["token"])
            assert (token.name, token.role) == ("dashboard", "viewer")

    asyncio.run(verify_store())
    records = {f"{item.collection}/{item.key}" for item in read_store_items(settings) if hasattr(item, "collection")}
    assert records >= set(EXPECTED["records"])


def test_commands_read_stored_format(ruleout):
    list_output = ruleout("list")
    for expected in RESULTS.values():
        assert expected["id"] in list_output
        assert (
            select_expected_fields(json.loads(ruleout("show", expected["id"], "--format", "json")), expected)
            == expected
        )
    assert "index is starved of CPU" in ruleout("report", CONCLUDED["id"])
    assert "dashboard" in ruleout("token", "list")
    assert "Added a replica" in ruleout("lessons", "--json")
    assert [json.loads(line)["actor"] for line in ruleout("audit", "--json").splitlines()] == ["admin", "admin"]
    assert "pause the rebuild" in ruleout("knowledge", "search", "index is starved of CPU")

    ruleout("export", CONCLUDED["id"], "exported")
    reinvestigated = json.loads(ruleout("investigate", "exported", "--format", "json"))
    assert reinvestigated["root_cause"]["component"] == CONCLUDED["root_cause"]["component"] == "index"
    assert CONCLUDED["id"] in [similar["id"] for similar in reinvestigated["similar"]]


def test_unfinished_investigations_resume_from_stored_format(ruleout, settings):
    async def resume_investigation():
        config = ProcessConfig(("orchestrator", "agents", "scorer", "tools"))
        async with run_roles(settings, config) as server:
            for outbox_message in await server.store.claim_outbox_messages(
                Lease("server", get_utc_now()), get_utc_now()
            ):
                await server.bus.publish(outbox_message.message)
            return await asyncio.wait_for(server.event_watcher.wait_for_result(RESULTS["running"]["id"]), 60)

    assert asyncio.run(resume_investigation()).root_cause.component == "index"
    assert RESULTS["waiting"]["status"] == "waiting"
    steered = json.loads(ruleout("steer", RESULTS["waiting"]["id"], "proceed", "--format", "json"))
    assert steered["status"] == "concluded"

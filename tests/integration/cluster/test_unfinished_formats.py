"""Investigations that an earlier release left unfinished must reach the first suspect that it would have reached."""

import asyncio
import json
import shutil
from datetime import datetime
from pathlib import Path

import pytest

from lab.programs import find_free_ports
from ruleout.config.settings import Settings
from ruleout_cli.bootstrap.container import ProcessConfig
from ruleout_cli.bootstrap.lifecycle import run_roles
from ruleout_orchestrator.runtime.outbox_relay import LEASE_DURATION
from tests.support.backups import make_cli_runner

SAMPLE_DIRECTORY = Path(__file__).parents[2] / "formats/1/unfinished"
EXPECTED = json.loads((SAMPLE_DIRECTORY / "expected.json").read_text("utf-8"))


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Settings(data=shutil.copytree(SAMPLE_DIRECTORY / "data", tmp_path / "data"))


def assert_concluded_as_released(result, scenario):
    expected = EXPECTED[scenario]["first_suspect"]
    assert result["status"] == "concluded"
    assert {name: result["suspects"][0][name] for name in expected} == expected
    assert {name: result["root_cause"][name] for name in expected} == expected


def test_waiting_investigation_concludes_after_proceed(settings, monkeypatch, capsys):
    run_cli = make_cli_runner(monkeypatch, capsys)

    def read_result(command, *arguments):
        code, output, errors = run_cli(settings, command, EXPECTED["waiting"]["id"], *arguments, "--format", "json")
        assert code == 0, errors
        return json.loads(output)

    assert read_result("show")["status"] == "waiting"
    assert_concluded_as_released(read_result("steer", "proceed"), "waiting")


async def test_server_finishes_investigation_with_observe_tasks_in_outbox(settings):
    # The lease of the stopped process has expired at this time, and the deadline of the observe stage has not.
    restart_time = datetime.fromisoformat(EXPECTED["stopped_at"]) + 2 * LEASE_DURATION
    config = ProcessConfig(("orchestrator", "agents", "scorer", "tools"), *find_free_ports(1))

    async with run_roles(settings, config, lambda: restart_time) as server:
        result = await asyncio.wait_for(server.event_watcher.wait_for_result(EXPECTED["running"]["id"]), 60)

    assert_concluded_as_released(result.model_dump(mode="json"), "running")

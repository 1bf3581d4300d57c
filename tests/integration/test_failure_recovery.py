"""Investigations whose handler, command or server fails before completion."""

import asyncio
import json
import subprocess
import sys
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import pytest

from lab import deployment
from lab.programs import find_free_ports
from ruleout.clock import get_utc_now
from ruleout.config.settings import Settings
from ruleout.messages import Stage
from ruleout_cli.bootstrap.container import ProcessConfig
from ruleout_cli.bootstrap.lifecycle import run_in_process, run_roles
from ruleout_cli.client.local import LocalClient
from ruleout_cli.commands.investigate import DEMO_DIRECTORY
from tests.support.fake_http_server import FakeHttpServer

TIMEOUT_SECONDS = 240
COMMAND = Path(sys.executable).with_name("ruleout")
NO_DEADLINES = dict.fromkeys(map(str, Stage), 86_400)


@pytest.mark.parametrize(
    ("step", "expected_text"),
    [
        ("ruleout_agents.workers.pipeline.extract_features", "the data was not read: the extractor failed"),
        ("ruleout_agents.workers.pipeline.analyze_domain", "the data was not analyzed: the analysts failed"),
        ("ruleout_agents.workers.handlers.propose_candidates", "no hypotheses were proposed: the reasoner failed"),
        ("ruleout_agents.workers.handlers.evaluate_with_advice", "no hypothesis was tested: the reasoner failed"),
        ("ruleout_scorer.service.select_shortlist", "no hypotheses were chosen: the scorer failed"),
        ("ruleout_scorer.service.build_verdict", "the scorer failed"),
    ],
)
async def test_investigation_fails_before_deadline_when_step_exhausts_retries(
    step, expected_text, tmp_path, monkeypatch
):
    monkeypatch.setattr(step, lambda *_: 1 / 0)
    settings = Settings(data=tmp_path, deadlines=NO_DEADLINES, retries={"attempts": 2, "first_delay": 0.01})
    async with run_in_process(settings) as ruleout:
        result = await asyncio.wait_for(LocalClient(ruleout).investigate_path(DEMO_DIRECTORY), TIMEOUT_SECONDS)
        dead_letters = await ruleout.bus.list_dead_letters(1)
    assert (result.status, result.root_cause) == ("failed", None)
    assert expected_text in result.error
    assert "ZeroDivisionError" in dead_letters[0].error


@pytest.fixture
async def hanging_source(tmp_path):
    """Configure a source in `ruleout.yaml` that never responds. Yield an event that is set on its first request."""
    request_received = asyncio.Event()

    async def wait_forever(_):
        request_received.set()
        await asyncio.Future()

    server = await FakeHttpServer({"/*": wait_forever}).start()
    sources = {"prometheus": server.build_source_config()}
    settings = {"data": str(tmp_path / "data"), "sources": sources, "looking": {"patience": 600}}
    (tmp_path / "ruleout.yaml").write_text(json.dumps(settings))
    yield request_received
    await server.stop()


async def test_list_marks_investigation_failed_only_after_command_is_killed(hanging_source, tmp_path):
    async def get_listed_result():
        command = [COMMAND, "list", "--json"]
        return json.loads(await asyncio.to_thread(subprocess.check_output, command, cwd=tmp_path))

    command = deployment.Process([COMMAND, "investigate", "--service", "web"], 0, tmp_path / "command.log")
    command.start()
    try:
        await asyncio.wait_for(hanging_source.wait(), TIMEOUT_SECONDS)
        assert (await get_listed_result())["status"] == "running"
    finally:
        command.kill()
    result = await get_listed_result()
    assert (result["status"], result["error"]) == ("failed", "the command was stopped before it finished")
    assert not list((tmp_path / "data" / "running").iterdir())


@pytest.mark.parametrize("store", ["sqlite", "mongodb"])
async def test_deadline_survives_server_restart(store, hanging_source, tmp_path):
    environment = {"RULEOUT_DEADLINES__OBSERVE": "3600"}
    with ExitStack() as stack:
        if store == "mongodb":
            stack.enter_context(deployment.run_processes(mongo := deployment.create_mongo_server(tmp_path)))
            environment["RULEOUT_MONGO_URL"] = f"mongodb://127.0.0.1:{mongo.port}"
        server = deployment.create_ruleout_server(tmp_path, "", environment)
        with deployment.run_processes(server), deployment.create_api_client(server) as api:
            response = api.post("/v1/investigations", json={"service": "web", "mode": "observe"}).raise_for_status()
            await asyncio.wait_for(hanging_source.wait(), TIMEOUT_SECONDS)
        # The next server has no agents and a one-day deadline, so only the stored deadline can end the stage.
        settings = Settings(
            data=tmp_path / "data",
            mongo_url=environment.get("RULEOUT_MONGO_URL"),
            deadlines=NO_DEADLINES | {"max_outage": 1},
        )
        config = ProcessConfig(("orchestrator", "scorer"), find_free_ports(1)[0])
        async with run_roles(settings, config, lambda: get_utc_now() + timedelta(hours=1)) as ruleout:
            result = await asyncio.wait_for(
                ruleout.event_watcher.wait_for_result(response.json()["id"]), TIMEOUT_SECONDS
            )
    assert result.status == "failed"
    assert result.error.startswith("unavailable for over 1 s (deadlines.max_outage): orchestrator, tools, application")

"""One process per role, on real NATS and MongoDB."""

import asyncio
import json
import subprocess

import nats
import pytest

from benchmarks.faults import run_fault_injection
from benchmarks.rolling import run_rolling_restart
from lab.deployment import create_api_client, run_deployment, upload_incident
from ruleout.config.settings import Settings
from ruleout_cli.bootstrap.storage import open_storage
from ruleout_cli.commands.investigate import DEMO_DIRECTORY
from tests.support.incident_builder import run_investigation
from tests.support.polling import wait_until

DELAYED_AGENTS = "agents --pool database --pool network"
OTHER_AGENTS = "agents " + " ".join(
    f"--pool {pool}"
    for pool in ("extractor", "application", "infrastructure", "dependencies", "sre", "architect", "reasoner")
)


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with run_deployment(
        tmp_path_factory.mktemp("cluster"),
        ("api", "orchestrator scorer", "tools learning", DELAYED_AGENTS, OTHER_AGENTS),
    ) as processes:
        yield processes


def wait_for_result(api, investigation):
    def get_final_result():
        result = api.get(f"/v1/investigations/{investigation}").json()
        return result.get("status") in ("concluded", "failed") and result

    return wait_until(get_final_result)


def test_cluster_verdict_matches_single_process(processes, tmp_path):
    with create_api_client(processes["api"]) as api:
        result = wait_for_result(api, upload_incident(api, DEMO_DIRECTORY))
    single_process = run_investigation(DEMO_DIRECTORY, tmp_path).model_dump(mode="json")
    assert single_process["root_cause"]
    for field in ("root_cause", "suspects", "hypotheses", "evidence", "blind_spots"):
        assert result[field] == single_process[field]


def test_cluster_resumes_after_kill_without_repeating_finished_analysts(processes):
    environment = processes["api"].environment

    async def load_events():
        async with open_storage(Settings(mongo_url=environment["RULEOUT_MONGO_URL"])) as storage:
            return [entry.event for entry in await storage.store.list_entries(investigation)]

    async def count_observation_messages():
        connection = await nats.connect(environment["RULEOUT_NATS_URL"])
        subject = f"ruleout.observations.{investigation}"
        state = (await connection.jetstream().stream_info("RULEOUT", subject)).state
        await connection.close()
        return state.subjects[subject]

    def list_observations():
        return [(event.round, event.analyst) for event in asyncio.run(load_events()) if event.type == "Observed"]

    processes[DELAYED_AGENTS].kill()
    with create_api_client(processes["api"]) as api:
        investigation = upload_incident(api, DEMO_DIRECTORY)
        wait_until(lambda: len(list_observations()) >= 3)
        processes["orchestrator scorer"].kill()
        for name in (DELAYED_AGENTS, "orchestrator scorer"):
            processes[name].start()
        result = wait_for_result(api, investigation)
    assert result["root_cause"]["component"] == "rates"
    assert {(1, "database"), (1, "network")} <= set(list_observations())
    assert asyncio.run(count_observation_messages()) == len(list_observations())
    assert [event.type for event in asyncio.run(load_events())].count("Scored") == 1


async def test_external_client_gets_verdict_for_alert_after_malformed_message(processes):
    api = processes["api"]
    connection = await nats.connect(api.environment["RULEOUT_NATS_URL"])
    hypotheses, verdicts = [await connection.subscribe(f"ruleout.{topic}.*") for topic in ("hypotheses", "verdicts")]
    alert = {"type": "AlertReceived", "alerts": [{"identity": "1", "name": "Slow", "service": "till"}]}
    for body in (b"\xff rubbish", json.dumps(alert).encode()):
        await connection.jetstream().publish("ruleout.alerts.received", body)
    while (verdict := json.loads((await verdicts.next_msg(240)).data))["result"]["incident"]["service"] != "till":
        pass
    while (proposed := json.loads((await hypotheses.next_msg(240)).data))["investigation"] != verdict["investigation"]:
        pass
    await connection.close()
    assert (proposed["type"], verdict["result"]["status"]) == ("HypothesesProposed", "concluded")
    command = [api.command[0], "dead-letters", "--json"]
    output = await asyncio.to_thread(subprocess.check_output, command, env=api.environment)
    assert [json.loads(line)["subject"] for line in output.splitlines()] == ["ruleout.alerts.received"]


def test_worker_reports_ready_and_exits_cleanly_on_sigterm(processes):
    worker = processes[OTHER_AGENTS]
    with create_api_client(worker) as probe:
        assert probe.get("/readyz").status_code == 200
    worker.child.terminate()
    assert worker.child.wait(120) == 0
    worker.start()
    worker.wait_until_ready()


def test_cluster_processes_acknowledged_alerts_once_despite_kills(tmp_path):
    assert run_fault_injection(tmp_path, incident_count=24, kill_count=8, seed=1) == {"concluded": 24}


def test_rolling_restart_preserves_requests_and_verdicts_under_load(tmp_path):
    run = run_rolling_restart(tmp_path, alerts_per_second=4, uploads_per_second=0.5)
    assert run.exit_codes == [0] * 6
    assert (run.failed_request_count, run.dead_letter_count) == (0, 0)
    assert run.alerts == {"concluded": run.alerts.total()} and run.alerts.total() >= 6
    assert run.uploads == {"as before": run.uploads.total()} and run.uploads.total() >= 2

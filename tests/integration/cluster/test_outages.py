"""Outages of each role and back end, on three NATS nodes and MongoDB. Each outage outlasts the deadlines."""

import asyncio
import resource
import time
from collections import Counter
from contextlib import contextmanager, suppress

import nats
import pytest

from benchmarks import outages
from benchmarks.outages import EXPECTED_OUTCOME, Fault, Outage, count_upload_outcomes, wait_for_result, wait_for_upload
from lab import deployment
from ruleout.config.settings import Settings
from ruleout.messages import Stage
from ruleout_cli.bootstrap.storage import open_bus, open_storage
from ruleout_cli.commands.investigate import DEMO_DIRECTORY
from tests.support.polling import wait_until

DEADLINE_SECONDS = 12
OUTAGE_SECONDS = DEADLINE_SECONDS + 3
ENVIRONMENT = {f"RULEOUT_DEADLINES__{stage.upper()}": str(DEADLINE_SECONDS) for stage in Stage} | {
    "RULEOUT_NATS__REDELIVER_AFTER": "2",
    "RULEOUT_RETRIES__LONGEST_DELAY": "0.5",
}
API, AGENTS, TOOLS = "api learning", "agents", "tools"
NATS_NODES = deployment.NATS_CLUSTER_NODES


@contextmanager
def run_cluster(directory):
    roles = (API, "orchestrator", AGENTS, "scorer", TOOLS)
    with deployment.run_deployment(directory, roles, lambda role: ENVIRONMENT, use_nats_cluster=True) as processes:
        nats_urls = processes[API].environment["RULEOUT_NATS_URL"].split(",")
        wait_until(lambda: asyncio.run(is_fully_replicated(nats_urls)))
        yield processes


async def is_fully_replicated(nats_urls):
    async with await nats.connect(nats_urls) as connection:
        jetstream = connection.jetstream()
        with suppress(nats.errors.Error):
            groups = [await jetstream.stream_info("RULEOUT"), *await jetstream.consumers_info("RULEOUT")]
            return all([replica.current for replica in group.cluster.replicas or ()] == [True] * 2 for group in groups)
    return False


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with run_cluster(tmp_path_factory.mktemp("cluster")) as processes:
        yield processes


@pytest.fixture
def processes(request, tmp_path):
    """Yield a cluster. A test that disrupts NATS gets its own, because a replica of NATS 2.9 may never catch up."""
    if getattr(request, "param", None) == "shared":
        yield request.getfixturevalue("shared_cluster")
    else:
        with run_cluster(tmp_path) as processes:
            yield processes


@pytest.fixture
def api(processes):
    with deployment.create_api_client(processes[API]) as client:
        yield client


@pytest.fixture
def expected(api):
    result = wait_for_result(api, wait_for_upload(api))
    assert result["root_cause"]["component"] == "rates"
    return result


@pytest.fixture
def settings(processes):
    environment = processes[API].environment
    return Settings(mongo_url=environment["RULEOUT_MONGO_URL"], nats_url=environment["RULEOUT_NATS_URL"])


def assert_unaffected(api, settings, investigations, expected):
    """Assert that `investigations` have the first suspect of `expected`, and used no deadline or retry."""

    async def count_event_types():
        async with open_storage(settings) as storage:
            logs = [await storage.store.list_entries(investigation) for investigation in investigations]
        return Counter(entry.event.type for entries in logs for entry in entries)

    assert count_upload_outcomes(api, investigations, expected) == {EXPECTED_OUTCOME: len(investigations)}
    event_counts = asyncio.run(count_event_types())
    assert not event_counts.keys() & {"DeadlinePassed", "TaskFailed", "AnalysisFailed"}
    assert event_counts["Scored"] == len(investigations)


async def count_dead_letters(settings):
    async with open_bus(settings) as bus:
        return await bus.count_dead_letters()


def is_ready(api):
    return api.get("/readyz").status_code == 200


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("targets", "processes"),
    [*(((name,), "shared") for name in ("mongo", TOOLS, AGENTS, "orchestrator", "scorer")), (NATS_NODES, "own")],
    indirect=["processes"],
    ids=str,
)
def test_outage_spends_no_deadline_or_retry(targets, processes, api, settings, expected):
    investigations = outages.run_outage(processes, processes[AGENTS], api, Outage(targets, OUTAGE_SECONDS))
    assert_unaffected(api, settings, investigations, expected)
    assert asyncio.run(count_dead_letters(settings)) == 0


@pytest.mark.heavy
@pytest.mark.parametrize("fault", [Fault.KILL, Fault.FREEZE])
def test_api_is_not_ready_without_nats_quorum(fault, processes, api):
    nodes = [processes[name] for name in NATS_NODES[:2]]
    wait_until(lambda: is_ready(api))
    outages.start_outage(nodes, fault)
    try:
        wait_until(lambda: not is_ready(api), 30)
    finally:
        outages.end_outage(nodes, fault)
    wait_until(lambda: is_ready(api))


@pytest.mark.heavy
@pytest.mark.parametrize("node", NATS_NODES)
def test_intake_resumes_while_one_nats_node_is_frozen(node, processes, api, settings, expected):
    """Between them, the nodes hold every leader and every client connection."""
    investigations = [wait_for_upload(api)]
    processes[node].pause()
    try:
        # A process that stayed connected to the frozen node would need six minutes with the client's defaults.
        investigations.append(wait_for_upload(api, timeout_seconds=60))
        wait_until(lambda: is_ready(api), 60)
        assert count_upload_outcomes(api, investigations, expected) == {EXPECTED_OUTCOME: 2}
    finally:
        processes[node].resume()


@pytest.mark.heavy
def test_accepted_work_resumes_after_nats_loses_its_data(processes, api, settings, expected):
    processes[AGENTS].pause()
    started = wait_for_upload(api)
    wait_until(lambda: started in api.get("/v1/investigations").text)
    processes["orchestrator"].kill()
    never_logged = wait_for_upload(api)
    api.post("/v1/webhooks/alertmanager", json=deployment.build_alertmanager_payload("till")).raise_for_status()

    nodes = [processes[name] for name in NATS_NODES]
    outages.start_outage(nodes, Fault.ERASE)
    outages.end_outage(nodes, Fault.ERASE)
    processes[AGENTS].resume()
    after_outage = wait_for_upload(api)
    processes["orchestrator"].start()

    assert_unaffected(api, settings, [started, never_logged, after_outage], expected)
    (row,) = wait_until(lambda: api.get("/v1/investigations", params={"service": "till"}).json()["items"])
    assert wait_for_result(api, row["id"])["status"] == "concluded"


@pytest.mark.heavy
def test_running_processes_declare_deleted_stream_and_resume_tasks(processes, api, settings, expected):
    async def delete_stream():
        connection = await nats.connect(settings.nats_url.get_secret_value().split(","))
        await connection.jetstream().delete_stream("RULEOUT")
        await connection.close()

    processes[AGENTS].kill()
    investigation = wait_for_upload(api)
    wait_until(lambda: investigation in api.get("/v1/investigations").text)
    asyncio.run(delete_stream())
    after_outage = wait_for_upload(api)
    processes[AGENTS].start()
    assert_unaffected(api, settings, [investigation, after_outage], expected)


@pytest.mark.heavy
def test_single_process_resumes_after_restart_past_deadline(tmp_path):
    server = deployment.create_ruleout_server(tmp_path, "", ENVIRONMENT)
    with deployment.run_processes(server), deployment.create_api_client(server) as api:
        investigations = [wait_for_upload(api) for _ in range(3)]
        server.kill()
        time.sleep(OUTAGE_SECONDS)
        outages.end_outage([server], Fault.KILL)
        expected = wait_for_result(api, wait_for_upload(api))
        assert_unaffected(api, Settings(data=tmp_path / "data"), investigations, expected)


def test_single_process_is_not_ready_while_files_cannot_be_written(tmp_path):
    server = deployment.create_ruleout_server(tmp_path, "", {})
    with deployment.run_processes(server), deployment.create_api_client(server) as api:
        assert is_ready(api)
        soft_limit, hard_limit = resource.prlimit(server.child.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.child.pid, resource.RLIMIT_FSIZE, (0, hard_limit))
        wait_until(lambda: not is_ready(api), 30)
        assert api.get("/healthz").status_code == 200
        resource.prlimit(server.child.pid, resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
        wait_until(lambda: is_ready(api), 30)
        assert wait_for_result(api, deployment.upload_incident(api, DEMO_DIRECTORY))["status"] == "concluded"

"""Fault injection: send alerts during brief kills of each process, or upload incidents during long outages.

python -m benchmarks.faults [INCIDENTS [KILLS [SEED]]]
python -m benchmarks.faults outages
"""

import asyncio
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
from pydantic import SecretStr

from benchmarks import outages
from benchmarks.outages import EXPECTED_OUTCOME, TIMEOUT_SECONDS, Fault, Outage
from lab.deployment import (
    NATS_CLUSTER_NODES,
    Process,
    build_alertmanager_payload,
    create_api_client,
    create_ruleout_server,
    run_deployment,
    run_processes,
)
from ruleout.config.settings import Settings
from ruleout.messages import Scored
from ruleout_cli.bootstrap.storage import open_storage

CLUSTER_OUTAGES = (
    Outage(("mongo",), 45),
    Outage(("tools",), 90),
    Outage(NATS_CLUSTER_NODES, 130),
    Outage(("mongo",), 150),
    Outage(("agents",), 150),
    Outage(("orchestrator",), 125),
    Outage(("scorer",), 75),
    Outage(("api", "learning"), 30),
    Outage(NATS_CLUSTER_NODES, 5, Fault.ERASE),
)
INTAKE_PROBE_SECONDS = 25
SINGLE_PROCESS_OUTAGE = Outage(("the one process",), 125)


def run_fault_injection(directory: Path, incident_count: int, kill_count: int, seed: int) -> Counter[str]:
    """Count the acknowledged alerts by outcome: `concluded`, `lost`, `doubled` or another status."""
    rng = random.Random(seed)
    with (
        run_deployment(directory) as processes,
        create_api_client(processes["api"]) as api,
        ThreadPoolExecutor(1) as executor,
    ):
        order = rng.sample(list(processes), len(processes))
        targets = [order[index % len(order)] for index in range(kill_count)]
        send_future = None
        for index, target in enumerate(targets):
            # Each kill overlaps a burst of alerts, which are retried until they are acknowledged.
            send_future = executor.submit(_send_alerts, api, range(index, incident_count, kill_count))
            time.sleep(rng.uniform(0, 0.4))
            _restart_process(processes[target])
            send_future.result()
        url = SecretStr(processes["api"].environment["RULEOUT_MONGO_URL"])
        return asyncio.run(count_alert_outcomes(Settings(mongo_url=url), incident_count))


def _restart_process(process: Process) -> None:
    process.kill()
    process.start()
    process.wait_until_ready()


def _send_alerts(api: httpx2.Client, numbers: range) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    for number in numbers:
        body = build_alertmanager_payload(f"service-{number}")
        while True:
            with suppress(httpx2.TransportError):
                response = api.post("/v1/webhooks/alertmanager", json=body)
                if response.status_code != httpx2.codes.SERVICE_UNAVAILABLE:
                    response.raise_for_status()
                    break
            if time.monotonic() > deadline:
                raise TimeoutError(f"the API did not acknowledge alert {number} within {TIMEOUT_SECONDS} s")
            time.sleep(0.2)


async def count_alert_outcomes(settings: Settings, incident_count: int, other_count: int = 0) -> Counter[str]:
    """Count the outcomes of the alerts for `service-0` onward.

    `other_count` is the number of investigations that no alert started.
    """
    deadline = time.monotonic() + TIMEOUT_SECONDS
    async with open_storage(settings) as storage:
        while True:
            results = await storage.store.list_results(incident_count * 2 + other_count)
            is_finished = len(results) >= incident_count + other_count and all(
                result.status.is_final for result in results
            )
            if is_finished or time.monotonic() > deadline:
                break
            await asyncio.sleep(1)
        verdict_counts = Counter[str | None]()
        for result in results:
            entries = await storage.store.list_entries(result.id)
            verdict_counts[result.incident.service] += sum(isinstance(entry.event, Scored) for entry in entries)
    status_by_service = {result.incident.service: result.status.value for result in results}
    services = [f"service-{number}" for number in range(incident_count)]
    return Counter(
        "doubled" if verdict_counts[service] > 1 else status_by_service.get(service, "lost") for service in services
    )


def run_outages(directory: Path) -> Counter[str]:
    """Count the acknowledged uploads by outcome, with default settings. Print a line for each outage."""
    total_outcomes = Counter[str]()

    def record_outcomes(label: object, api: httpx2.Client, investigations: list[str]) -> None:
        outcomes = outages.count_upload_outcomes(api, investigations, expected)
        print(f"{label}: {dict(outcomes)}", flush=True)
        total_outcomes.update(outcomes)

    with run_deployment(directory, use_nats_cluster=True) as processes, create_api_client(processes["api"]) as api:
        expected = outages.wait_for_result(api, outages.wait_for_upload(api))
        for name in NATS_CLUSTER_NODES:
            investigations = [outages.wait_for_upload(api)]
            processes[name].pause()
            frozen_gap_seconds = _measure_longest_intake_gap(api)
            investigations.append(outages.wait_for_upload(api))
            record_outcomes(f"{name} frozen, longest intake gap {frozen_gap_seconds:.1f} s", api, investigations)
            processes[name].resume()
            print(f"{name} resumed, longest intake gap {_measure_longest_intake_gap(api):.1f} s", flush=True)
        for outage in CLUSTER_OUTAGES:
            record_outcomes(outage, api, outages.run_outage(processes, processes["agents"], api, outage))
    server = create_ruleout_server(directory, "", {})
    with run_processes(server), create_api_client(server) as api:
        processes = dict.fromkeys(SINGLE_PROCESS_OUTAGE.targets, server)
        record_outcomes(SINGLE_PROCESS_OUTAGE, api, outages.run_outage(processes, server, api, SINGLE_PROCESS_OUTAGE))
    return total_outcomes


def _measure_longest_intake_gap(api: httpx2.Client) -> float:
    """Repeat one alert for at least INTAKE_PROBE_SECONDS. Return the longest time between two acknowledgements."""
    times = [time.monotonic()]
    while times[-1] - times[0] < INTAKE_PROBE_SECONDS:
        time.sleep(0.5)
        _send_alerts(api, range(1))
        times.append(time.monotonic())
    return max(later - earlier for earlier, later in pairwise(times))


def main_outages() -> None:
    with TemporaryDirectory() as directory:
        outcomes = run_outages(Path(directory))
    print(f"{outcomes.total()} acknowledged uploads: {dict(outcomes)}")
    sys.exit(set(outcomes) != {EXPECTED_OUTCOME})


def main(incident_count: int = 500, kill_count: int = 16, seed: int = 1) -> None:
    start_time = time.monotonic()
    with TemporaryDirectory() as directory:
        outcomes = run_fault_injection(Path(directory), incident_count, kill_count, seed)
    print(f"{incident_count} incidents, {kill_count} kills, {time.monotonic() - start_time:.0f} s: {dict(outcomes)}")
    sys.exit(outcomes != {"concluded": incident_count})


if __name__ == "__main__":
    if sys.argv[1:] == ["outages"]:
        main_outages()
    else:
        main(*map(int, sys.argv[1:]))

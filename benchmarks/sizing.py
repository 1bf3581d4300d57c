"""Measure the resources that one investigation uses in each role and backend, for the sizing table.

    python -m benchmarks.sizing [DIRECTORY...]

`files` uploads the whole directory. `live` reads its metrics from a real Prometheus, whose own usage is excluded.
"""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import nats
import psutil
from pymongo import MongoClient

from benchmarks.live_incident import LiveIncident, start_live_incident
from lab.deployment import (
    ROLES,
    Process,
    create_api_client,
    create_ruleout_server,
    run_deployment,
    run_processes,
    upload_incident,
)
from ruleout.adapters.nats.streams import MAIN_STREAM
from ruleout_agents.workers.handlers import POOLS
from ruleout_cli.commands.investigate import DEMO_DIRECTORY

INVESTIGATION_COUNT, CONCURRENCY = 60, 6
ROLES_PER_POOL = (*(name for name in ROLES if name != "agents"), *(f"agents --pool {name}" for name in POOLS))


def sum_by_role(processes: Mapping[str, Process], get_metric: Callable[[psutil.Process], float]) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for name, process in processes.items():
        assert process.child
        totals[name.split()[0]] += get_metric(psutil.Process(process.child.pid))
    return totals


def measure_stored_bytes(server: Process) -> dict[str, float]:
    """Return the stored bytes by store. MongoDB's size is uncompressed and includes indexes."""
    variables = server.environment
    if "RULEOUT_MONGO_URL" not in variables:
        return {"data folder": sum(path.stat().st_size for path in Path(variables["RULEOUT_DATA"]).rglob("*"))}

    async def measure_stream_bytes() -> int:
        async with await nats.connect(variables["RULEOUT_NATS_URL"]) as connection:
            return (await connection.jetstream().stream_info(MAIN_STREAM)).state.bytes

    with MongoClient[dict[str, int]](variables["RULEOUT_MONGO_URL"]) as mongo:
        sizes = mongo.ruleout.command("dbStats")
    return {"MongoDB": sizes["dataSize"] + sizes["indexSize"], "NATS": asyncio.run(measure_stream_bytes())}


def measure_layout(layout: str, server: Process, processes: Mapping[str, Process], incident: LiveIncident) -> None:
    def measure_cpu_seconds() -> dict[str, float]:
        return sum_by_role(processes, lambda process: sum(process.cpu_times()[:2]))

    with create_api_client(server) as api, ThreadPoolExecutor(CONCURRENCY) as pool:
        launchers: dict[str, Callable[[], str]] = {
            "files": lambda: upload_incident(api, incident.directory),
            "live": lambda: (
                api.post("/v1/investigations", json=incident.request_fields).raise_for_status().json()["id"]
            ),
        }

        def run_investigation(kind: str) -> None:
            api.get(f"/v1/investigations/{launchers[kind]()}/events").raise_for_status()

        for kind in launchers:
            list(pool.map(run_investigation, [kind] * CONCURRENCY))
            initial_request_count = incident.count_api_requests()
            initial_cpu = measure_cpu_seconds()
            initial_bytes = measure_stored_bytes(server)
            start_time = time.perf_counter()
            list(pool.map(run_investigation, [kind] * INVESTIGATION_COUNT))
            rate = INVESTIGATION_COUNT / (time.perf_counter() - start_time)
            milliseconds = {
                role: (seconds - initial_cpu[role]) * 1000 / INVESTIGATION_COUNT
                for role, seconds in measure_cpu_seconds().items()
            }
            kilobytes = {
                store: (size - initial_bytes[store]) / 1000 / INVESTIGATION_COUNT
                for store, size in measure_stored_bytes(server).items()
            }
            print(f"{incident.directory.name}, {kind}, {layout}: {rate:.1f} a second")
            print(f"  CPU, ms each: {format_values(milliseconds)}; {sum(milliseconds.values()):.0f} in all")
            print(
                f"  requests to the source, each: "
                f"{(incident.count_api_requests() - initial_request_count) / INVESTIGATION_COUNT:.0f}"
            )
            print(f"  stored, kB each: {format_values(kilobytes)}")
            print(
                (
                    f"  memory, MB: "
                    f"{format_values(sum_by_role(processes, lambda process: process.memory_info().rss / 1e6))}"
                ),
                flush=True,
            )


def format_values(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.0f}" for name, value in values.items())


def main(directory: Path) -> None:
    with start_live_incident(directory) as incident:
        with (
            TemporaryDirectory() as work_directory,
            run_processes(server := create_ruleout_server(Path(work_directory), "", incident.variables)),
        ):
            measure_layout("one process", server, {"all": server}, incident)
        for layout, roles in (("a process for each role", ROLES), ("a process for each pool", ROLES_PER_POOL)):
            with (
                TemporaryDirectory() as work_directory,
                run_deployment(Path(work_directory), roles, lambda role: incident.variables) as processes,
            ):
                measure_layout(layout, processes["api"], processes, incident)


if __name__ == "__main__":
    for argument in sys.argv[1:] or [str(DEMO_DIRECTORY)]:
        main(Path(argument).resolve())

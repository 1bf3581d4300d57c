"""Measure a server under load: concurrent against sequential investigations, and memory growth.

python -m benchmarks.serving concurrency

python -m benchmarks.serving memory [INCIDENTS]
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import psutil

from lab.deployment import create_api_client, create_ruleout_server, run_deployment, run_processes
from ruleout_cli.commands.investigate import DEMO_DIRECTORY

CONCURRENCY = 50
FILES = [("files", (path.name, path.read_bytes())) for path in DEMO_DIRECTORY.iterdir()]


def investigate_demo(api: httpx2.Client) -> None:
    """Upload the demo incident and wait until its investigation finishes."""
    while (response := api.post("/v1/uploads", files=FILES)).status_code in (429, 503):
        time.sleep(0.05)
    path = f"/v1/investigations/{response.raise_for_status().json()['id']}"
    api.get(f"{path}/events").raise_for_status()
    if not api.get(path).json()["root_cause"]:
        raise RuntimeError(f"{path} has no root cause")


def measure_seconds(api: httpx2.Client, count: int, concurrency: int) -> float:
    start_time = time.perf_counter()
    with ThreadPoolExecutor(concurrency) as pool:
        list(pool.map(investigate_demo, [api] * count))
    return time.perf_counter() - start_time


def measure_concurrency(directory: Path) -> None:
    server = create_ruleout_server(directory, "", {})
    with run_processes(server), create_api_client(server) as api:
        investigate_demo(api)
        print(f"one process, {CONCURRENCY} in a row: {measure_seconds(api, CONCURRENCY, 1):.1f} s")
        print(f"one process, {CONCURRENCY} at once: {measure_seconds(api, CONCURRENCY, CONCURRENCY):.1f} s")
    with run_deployment(directory) as processes, create_api_client(processes["api"]) as api:
        investigate_demo(api)
        print(f"cluster, {CONCURRENCY} at once: {measure_seconds(api, CONCURRENCY, CONCURRENCY):.1f} s")


def measure_memory(directory: Path, incident_count: int = 5000) -> None:
    server = create_ruleout_server(directory, "", {})
    with run_processes(server), create_api_client(server) as api:
        assert server.child
        for batch in range(1, 11):
            measure_seconds(api, incident_count // 10, 4)
            resident_bytes = psutil.Process(server.child.pid).memory_info().rss
            print(f"{incident_count // 10 * batch} incidents: {resident_bytes / 1e6:.0f} MB", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as temp_directory:
        if sys.argv[1:2] == ["memory"]:
            measure_memory(Path(temp_directory), *map(int, sys.argv[2:]))
        else:
            measure_concurrency(Path(temp_directory))

"""Measure memory, time and the response time of `/healthz` for very large input.

    python -m benchmarks.limits [line] [policies] [server]

`line` needs 1 GB of free disk space, and deletes its files.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2

from lab.deployment import create_api_client, create_ruleout_server, run_processes

MEGABYTE = 10**6
LINE_MEGABYTES = 800
POD_COUNT = 5_000
RULE_COUNT = 8_000
REPEAT_COUNT = 3
TIMEOUT_SECONDS = 600
TIME = "2026-03-02T10:00:00Z"
_LOG_TEXT = (f"{TIME} INFO started\n{TIME} ERROR ", f"\n{TIME} ERROR out of memory\n")
_JSON_START = f'{{"time": "{TIME}", "component": "cart", "level": "error", "message": "'
_JSON_TEXT = (f'{_JSON_START}first"}}\n{_JSON_START}', f'"}}\n{_JSON_START}last"}}\n')
TEXT_AROUND_LONG_VALUE = {
    "cart.log": _LOG_TEXT,
    "cart.log.gz": _LOG_TEXT,
    "cart.jsonl": _JSON_TEXT,
    "logs.jsonl": _JSON_TEXT,
    "logs.csv": (f'time,component,message\n{TIME},cart,"', f'"\n{TIME},cart,out of memory\n'),
}


def write_long_line(path: Path) -> None:
    if shutil.disk_usage(path.parent).free < 1.25 * LINE_MEGABYTES * MEGABYTE:
        raise RuntimeError(f"{path.parent} has too little free space for {LINE_MEGABYTES} MB")
    prefix, suffix = TEXT_AROUND_LONG_VALUE[path.name]
    with gzip.open(path, "wt", compresslevel=1) if path.suffix == ".gz" else path.open("w") as file:
        file.write(prefix)
        for _ in range(LINE_MEGABYTES):
            file.write("payload=1, token=a@b" * (MEGABYTE // 20))
        file.write(suffix)


def run_investigation(path: Path) -> tuple[float, float]:
    """Return the CPU seconds and the peak resident megabytes of `ruleout investigate path`."""
    with TemporaryDirectory() as data_directory:
        command = [str(Path(sys.executable).with_name("ruleout")), "investigate", str(path), "--format", "json"]
        process = subprocess.Popen(
            command, env=os.environ | {"RULEOUT_DATA": data_directory}, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"the investigation of {path} ended with exit code {process.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / MEGABYTE


def measure_long_line(directory: Path) -> None:
    for name in TEXT_AROUND_LONG_VALUE:
        write_long_line(directory / name)
        cpu_seconds, peak_megabytes = run_investigation(directory / name)
        (directory / name).unlink()
        print(f"{LINE_MEGABYTES} MB line in {name:12} {peak_megabytes:5.0f} MB of memory, {cpu_seconds:.1f} s of CPU")


def build_cluster(pod_count: int, *, with_policies: bool) -> bytes:
    """Return `kubernetes.json` for a chain of pods that each call the next one through its Service."""
    items = []

    def add_object(kind: str, name: str, **fields: Any) -> None:
        metadata = {"name": name, "namespace": "shop", "creationTimestamp": TIME, "labels": {"app": name}}
        items.append({"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields})

    for index in range(pod_count):
        previous_name, name, next_name = (f"app-{(index + offset) % pod_count}" for offset in (-1, 0, 1))
        environment = [{"name": "NEXT_URL", "value": f"http://{next_name}:8080"}]
        container = {"name": "main", "image": "shop:1", "ports": [{"containerPort": 8080}], "env": environment}
        status = {"phase": "Running", "containerStatuses": [{"name": "main", "ready": True}]}
        add_object("Pod", name, spec={"containers": [container]}, status=status)
        add_object("Service", name, spec={"selector": {"app": name}, "ports": [{"port": 8080}]})
        if with_policies:
            rule = {"from": [{"podSelector": {"matchLabels": {"app": previous_name}}}], "ports": [{"port": 8080}]}
            add_object("NetworkPolicy", name, spec={"podSelector": {"matchLabels": {"app": name}}, "ingress": [rule]})
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}).encode()


def measure_policies(directory: Path) -> None:
    path, cpu_seconds = directory / "kubernetes.json", {}
    for with_policies in (False, True):
        path.write_bytes(build_cluster(POD_COUNT, with_policies=with_policies))
        cpu_seconds[with_policies] = min(run_investigation(path)[0] for _ in range(REPEAT_COUNT))
    print(
        f"{POD_COUNT:,} pods: {cpu_seconds[False]:.1f} s of CPU, {cpu_seconds[True]:.1f} s with a NetworkPolicy each "
        f"({cpu_seconds[True] / cpu_seconds[False]:.2f}x)"
    )


def wait_for_result(api: httpx2.Client, response: httpx2.Response) -> None:
    path = f"/v1/investigations/{response.raise_for_status().json()['id']}"
    api.get(f"{path}/events", timeout=TIMEOUT_SECONDS).raise_for_status()


def send_alerts(api: httpx2.Client, service: str, rule_count: int, description: str) -> None:
    """Send one alert per rule, and wait until a later alert has passed through grouping."""
    for name, count in ((service, rule_count), (f"after-{service}", 1)):
        labels = ({"alertname": f"Rule{index}", "service": name} for index in range(count))
        annotations = {"description": description}
        alerts = [{"status": "firing", "labels": item, "annotations": annotations} for item in labels]
        body = {"version": "4", "status": "firing", "alerts": alerts}
        api.post("/v1/webhooks/alertmanager", json=body, timeout=TIMEOUT_SECONDS).raise_for_status()
    while not api.get("/v1/investigations", params={"service": name}, timeout=TIMEOUT_SECONDS).json()["items"]:
        time.sleep(0.05)


def report_health_latency(api: httpx2.Client, label: str, operation: Callable[[], None]) -> None:
    start_time, max_seconds = time.perf_counter(), 0.0
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(operation)
        while not future.done():
            response = api.get("/healthz", timeout=TIMEOUT_SECONDS).raise_for_status()
            max_seconds = max(max_seconds, response.elapsed.total_seconds())
            time.sleep(0.02)
        future.result()
    print(f"{label:28} {time.perf_counter() - start_time:5.1f} s; slowest /healthz {max_seconds:.2f} s")


def measure_server(directory: Path) -> None:
    write_long_line(directory / "cart.log.gz")
    server = create_ruleout_server(directory, "", {})
    with run_processes(server), create_api_client(server) as api:

        def upload_file(name: str, content: bytes) -> None:
            wait_for_result(api, api.post("/v1/uploads", files={"files": (name, content)}, timeout=TIMEOUT_SECONDS))

        long_line, cluster = (directory / "cart.log.gz").read_bytes(), build_cluster(POD_COUNT, with_policies=True)
        operations = {
            f"{LINE_MEGABYTES} MB line": lambda: upload_file("cart.log.gz", long_line),
            f"{POD_COUNT:,} pods with policies": lambda: upload_file("kubernetes.json", cluster),
            "4 MB description": lambda: send_alerts(api, "cart", 1, "password=a@b.c " * (4 * MEGABYTE // 15)),
            f"{RULE_COUNT // 4:,} rules on one service": lambda: send_alerts(api, "search", RULE_COUNT // 4, ""),
            f"{RULE_COUNT:,} rules on one service": lambda: send_alerts(api, "payments", RULE_COUNT, ""),
        }
        for label, operation in operations.items():
            report_health_latency(api, label, operation)


if __name__ == "__main__":
    measurements = {"line": measure_long_line, "policies": measure_policies, "server": measure_server}
    for measurement_name in sys.argv[1:] or measurements:
        with TemporaryDirectory() as temporary_directory:
            measurements[measurement_name](Path(temporary_directory))

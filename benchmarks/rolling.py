"""Run a rolling restart under load: as in Kubernetes, start each role's new process, then send SIGTERM to the old.

python -m benchmarks.rolling [ALERTS_PER_SECOND [UPLOADS_PER_SECOND]]
"""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import httpx2
from pydantic import SecretStr

from benchmarks.faults import count_alert_outcomes
from benchmarks.outages import TIMEOUT_SECONDS
from lab.deployment import (
    ROLES,
    Process,
    build_alertmanager_payload,
    create_api_client,
    create_ruleout_server,
    run_deployment,
    run_processes,
    upload_incident,
)
from lab.programs import HOST, find_free_ports
from ruleout.config.settings import Settings
from ruleout_cli.bootstrap.storage import open_bus
from ruleout_cli.commands.investigate import DEMO_DIRECTORY

PRE_STOP_SECONDS = 0.5
"""Grace period for requests that were routed to the old API just before it left the load balancer."""
COMPARED_FIELDS = ("status", "root_cause", "suspects", "hypotheses", "evidence", "blind_spots")


@dataclass
class RestartReport:
    exit_codes: list[int] = field(default_factory=list)
    max_drain_seconds: float = 0
    failed_request_count: int = 0
    """Number of requests that got an error. They are not retried."""
    alerts: Counter[str] = field(default_factory=Counter)
    uploads: Counter[str] = field(default_factory=Counter)
    """Upload counts, by whether the verdict equals that of the same files before the restart."""
    dead_letter_count: int = 0


def run_rolling_restart(directory: Path, alerts_per_second: float, uploads_per_second: float) -> RestartReport:
    old_tools, new_tools = (f"{HOST}:{port}" for port in find_free_ports(2))
    shared_environment = {
        "RULEOUT_TOOLS__ADDRESS": f"ipv4:{old_tools},{new_tools}",
        # Redelivery is delayed past the timeout, so a message that a stopping process drops counts as lost.
        "RULEOUT_NATS__REDELIVER_AFTER": str(10 * TIMEOUT_SECONDS),
        "RULEOUT_TOOLS__LISTEN": old_tools,
    }
    report, stop_event, numbers, uploaded_ids = RestartReport(), Event(), count(), list[str]()
    with (
        run_deployment(directory, settings=lambda role: shared_environment) as old_processes,
        ExitStack() as stack,
        ThreadPoolExecutor(2) as senders,
    ):
        environment = old_processes["api"].environment | {"RULEOUT_TOOLS__LISTEN": new_tools}
        api = stack.enter_context(create_api_client(old_processes["api"]))
        expected = _fetch_verdict(api, upload_incident(api, DEMO_DIRECTORY))

        def send_repeatedly(send: Callable[[], object], per_second: float) -> None:
            while not stop_event.is_set():
                try:
                    send()
                except httpx2.HTTPError:
                    report.failed_request_count += 1
                stop_event.wait(1 / per_second)

        def send_alert() -> None:
            payload = build_alertmanager_payload(f"service-{next(numbers)}")
            api.post("/v1/webhooks/alertmanager", json=payload).raise_for_status()

        futures = [
            senders.submit(send_repeatedly, send_alert, alerts_per_second),
            senders.submit(
                send_repeatedly, lambda: uploaded_ids.append(upload_incident(api, DEMO_DIRECTORY)), uploads_per_second
            ),
        ]
        try:
            for role in ROLES:
                new_process = create_ruleout_server(directory, role, environment)
                stack.enter_context(run_processes(new_process))
                if role == "api":
                    api = stack.enter_context(create_api_client(new_process))
                    time.sleep(PRE_STOP_SECONDS)
                _stop_process(old_processes[role], report)
        finally:
            stop_event.set()
        for sender in futures:
            sender.result()
        report.uploads.update(
            "as before" if _fetch_verdict(api, upload_id) == expected else "changed" for upload_id in uploaded_ids
        )
        urls = {f"{name}_url": SecretStr(environment[f"RULEOUT_{name.upper()}_URL"]) for name in ("mongo", "nats")}
        settings = Settings.model_validate(urls)
        report.alerts = asyncio.run(count_alert_outcomes(settings, next(numbers), other_count=len(uploaded_ids) + 1))
        report.dead_letter_count = asyncio.run(_count_dead_letters(settings))
    return report


def _stop_process(process: Process, report: RestartReport) -> None:
    assert process.child
    start_time = time.monotonic()
    process.child.terminate()
    report.exit_codes.append(process.child.wait(TIMEOUT_SECONDS))
    report.max_drain_seconds = max(report.max_drain_seconds, round(time.monotonic() - start_time, 1))


def _fetch_verdict(api: httpx2.Client, investigation: str) -> list[Any]:
    api.get(f"/v1/investigations/{investigation}/events").raise_for_status()
    result = api.get(f"/v1/investigations/{investigation}").json()
    return [result[name] for name in COMPARED_FIELDS]


async def _count_dead_letters(settings: Settings) -> int:
    async with open_bus(settings) as bus:
        return await bus.count_dead_letters()


def main(alerts_per_second: float = 10, uploads_per_second: float = 1) -> None:
    with TemporaryDirectory() as directory:
        print(run_rolling_restart(Path(directory), alerts_per_second, uploads_per_second))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))

"""Upload incidents before, during and after outages, and compare their first suspects with a run without faults."""

import shutil
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import httpx2

from lab.deployment import Process, upload_incident
from ruleout_cli.commands.investigate import DEMO_DIRECTORY

TIMEOUT_SECONDS = 400
BURST_SIZE = 3
UPLOAD_INTERVAL_SECONDS = 10
EXPECTED_OUTCOME = "same first suspect"


class Fault(StrEnum):
    KILL = "killed"
    FREEZE = "frozen"
    ERASE = "killed and erased"
    """For NATS nodes only."""


@dataclass(frozen=True)
class Outage:
    targets: tuple[str, ...]
    seconds: float
    fault: Fault = Fault.KILL

    def __str__(self) -> str:
        return f"{', '.join(self.targets)} {self.fault} for {self.seconds:g} s"


def start_outage(processes: Sequence[Process], fault: Fault) -> None:
    for process in processes:
        if fault is Fault.FREEZE:
            process.pause()
        else:
            process.kill()
        if fault is Fault.ERASE:
            shutil.rmtree(Path(str(process.command[process.command.index("-sd") + 1])))


def end_outage(processes: Sequence[Process], fault: Fault) -> None:
    for process in processes:
        if fault is Fault.FREEZE:
            process.resume()
        else:
            process.start()
    for process in processes:
        process.wait_until_ready()


def run_outage(processes: Mapping[str, Process], agents: Process, api: httpx2.Client, outage: Outage) -> list[str]:
    """Return the ids of the uploads that were acknowledged before, during and after `outage`.

    If `agents` does not also serve `api`, it is frozen until the outage starts, so that work is certainly in flight.
    """
    targets = [processes[name] for name in outage.targets]
    investigations = [wait_for_upload(api) for _ in range(BURST_SIZE)]
    if agents.port != api.base_url.port:
        agents.pause()
    investigations.append(wait_for_upload(api))
    start_outage(targets, outage.fault)
    if agents not in targets:
        agents.resume()
    end_time = time.monotonic() + outage.seconds
    while time.monotonic() < end_time:
        with suppress(httpx2.HTTPError):
            investigations.append(upload_incident(api, DEMO_DIRECTORY))
        time.sleep(min(UPLOAD_INTERVAL_SECONDS, max(end_time - time.monotonic(), 0)))
    end_outage(targets, outage.fault)
    return [*investigations, wait_for_upload(api)]


def wait_for_upload(api: httpx2.Client, timeout_seconds: float = TIMEOUT_SECONDS) -> str:
    """Upload the demo incident until it is acknowledged, and return the investigation id."""
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline:
        with suppress(httpx2.HTTPError):
            return upload_incident(api, DEMO_DIRECTORY)
        time.sleep(0.5)
    raise TimeoutError(f"the API acknowledged no upload within {timeout_seconds:g} s")


def wait_for_result(api: httpx2.Client, investigation: str) -> dict[str, Any]:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(httpx2.HTTPError):
            result: dict[str, Any] = api.get(f"/v1/investigations/{investigation}").raise_for_status().json()
            if result["status"] != "running":
                return result
        time.sleep(0.2)
    return {"status": "lost"}


def count_upload_outcomes(api: httpx2.Client, investigations: Sequence[str], expected: dict[str, Any]) -> Counter[str]:
    """Count `investigations` by whether their first suspect is that of the result `expected`."""
    outcomes = Counter[str]()
    for investigation in investigations:
        result = wait_for_result(api, investigation)
        if result["status"] != "concluded":
            outcomes[result["status"]] += 1
        else:
            outcomes[EXPECTED_OUTCOME if result["suspects"][:1] == [expected["suspects"][0]] else "other suspect"] += 1
    return outcomes

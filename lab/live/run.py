"""Runs the live cases sequentially within the time limit of a run."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from lab.deployment import run_processes
from lab.live.case_runner import BASELINE_SECONDS, run_case
from lab.live.cases import LiveCase
from lab.live.monitoring_stack import run_monitoring_stack
from lab.live.results import CaseOutcome

MAX_RUN_SECONDS = 550.0
"""Measured from when the servers are ready. With their startup and shutdown, a run stays within ten minutes."""
CASE_TIMEOUT_SECONDS = 40.0


def run_cases(
    cases: Sequence[LiveCase], directory: Path, timeout_seconds: float = CASE_TIMEOUT_SECONDS
) -> Iterator[CaseOutcome]:
    with run_monitoring_stack(directory) as stack:
        deadline = time.monotonic() + MAX_RUN_SECONDS
        for seed, case in enumerate(cases):
            remaining_seconds = deadline - time.monotonic() - BASELINE_SECONDS
            if remaining_seconds <= 0:
                yield CaseOutcome(case, missing_reason="out of time")
                continue
            with run_processes(stack.store):
                outcome = asyncio.run(run_case(case, stack, seed, min(timeout_seconds, remaining_seconds)))
            yield outcome

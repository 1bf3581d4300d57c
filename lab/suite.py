"""A seeded, labelled suite of recordings."""

import asyncio
import csv
import random
from collections.abc import Iterator
from pathlib import Path

from lab.faults import MECHANISMS, Fault
from lab.incident_writer import write_incident_directory
from lab.recorder import Recording, Scenario, record_scenario
from lab.shop.topology import SERVICES, STANDALONE_SERVICE

# With more concurrent shops, they would affect each other's latency.
MAX_CONCURRENT_RECORDINGS = 2
UNRELATED_CHANGE_PROBABILITY = 0.5
ALERT_DELAY_RANGE = (0.25, 0.6)
# The other services have enough spare capacity to absorb a surge of this size.
SURGE_TARGETS = ("web", "catalog", "cart")


def plan_suite(seed: int, per_fault: int) -> dict[str, Scenario]:
    """Return scenarios by case id. Neither the ids nor their order reveal the fault."""
    rng = random.Random(seed)
    scenarios = []
    for fault in Fault:
        targets = (
            list(SURGE_TARGETS) if fault is Fault.SURGE else [name for name in SERVICES if name != STANDALONE_SERVICE]
        )
        rng.shuffle(targets)
        scenarios += [_generate_scenario(fault, targets[n % len(targets)], rng) for n in range(per_fault)]
    rng.shuffle(scenarios)
    return {f"{rng.getrandbits(40):010x}": scenario for scenario in scenarios}


def record_suite(cases: dict[str, Scenario], suite_directory: Path) -> Iterator[str]:
    """Yield each case's id once it is written and labelled, so that an interrupted suite is a valid, smaller one."""
    suite_directory.mkdir(parents=True, exist_ok=True)
    ids = list(cases)
    with (suite_directory / "labels.csv").open("w", newline="", buffering=1) as file:
        labels = csv.writer(file, lineterminator="\n")
        labels.writerow(["case", "component", "fault", "mechanisms"])
        # Record in batches, so that one shop's startup or file output never overlaps another's recording.
        for start in range(0, len(ids), MAX_CONCURRENT_RECORDINGS):
            batch = ids[start : start + MAX_CONCURRENT_RECORDINGS]
            recordings = asyncio.run(_record_concurrently([cases[case] for case in batch]))
            for case, recording in zip(batch, recordings, strict=True):
                write_incident_directory(recording, suite_directory / "cases" / case)
                fault = cases[case].fault
                component = "" if fault is Fault.NONE else cases[case].service
                labels.writerow([case, component, fault, "|".join(MECHANISMS[fault])])
                yield case


def _generate_scenario(fault: Fault, service: str, rng: random.Random) -> Scenario:
    other_service = rng.choice([name for name in SERVICES if name not in (service, STANDALONE_SERVICE)])
    return Scenario(
        fault=fault,
        service=service,
        strength=rng.random(),
        unrelated_change=rng.choice([STANDALONE_SERVICE, other_service])
        if rng.random() < UNRELATED_CHANGE_PROBABILITY
        else None,
        alert_delay_fraction=rng.uniform(*ALERT_DELAY_RANGE),
        seed=rng.getrandbits(32),
    )


async def _record_concurrently(scenarios: list[Scenario]) -> list[Recording]:
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(record_scenario(scenario)) for scenario in scenarios]
    return [task.result() for task in tasks]

"""Runs the shop through one scenario and records its telemetry."""

import asyncio
import time
from dataclasses import dataclass

from lab.cluster import Change, Cluster, run_cluster
from lab.faults import Fault, inject_fault
from lab.scraper import Scrape, scrape_metrics
from lab.shop.topology import ENTRY_SERVICE, STANDALONE_SERVICE

# Not recorded: the first requests open connections and fill caches.
WARM_UP_SECONDS = 2.0
# The fraction of the baseline that elapses before the unrelated change.
UNRELATED_CHANGE_FRACTION = 0.8
HARMLESS_SLOW_REQUEST_MS = 2500


@dataclass(frozen=True)
class Scenario:
    fault: Fault
    service: str = ENTRY_SERVICE
    strength: float = 0.5
    unrelated_change: str | None = None
    """A service that changes shortly before the fault: a release for the standalone service, a setting for any other.
    """
    baseline_seconds: float = 25.0
    fault_seconds: float = 15.0
    alert_delay_fraction: float = 0.4
    """The fraction of `fault_seconds` that elapses before the alert fires."""
    seed: int = 0


@dataclass(frozen=True)
class Recording:
    """Times are seconds since the epoch."""

    alerting_service: str
    started_at: float
    alerted_at: float
    captured_at: float
    scrapes: dict[str, list[Scrape]]
    output: dict[str, list[bytes]]
    changes: list[Change]


async def record_scenario(scenario: Scenario) -> Recording:
    async with run_cluster(scenario.seed) as cluster, asyncio.TaskGroup() as tasks:
        scrapes: dict[str, list[Scrape]] = {name: [] for name in cluster.services}
        scrapers = [
            tasks.create_task(scrape_metrics(cluster.session, service, scrapes[name]))
            for name, service in cluster.services.items()
        ]
        tasks.create_task(cluster.load.run())
        await asyncio.sleep(WARM_UP_SECONDS)
        started_at = time.time()
        fault_at = await _run_scenario(scenario, cluster)
        # Stop the scrapers with the load. Otherwise traffic appears to drop while the last requests finish.
        cluster.load.stop()
        for scraper in scrapers:
            scraper.cancel()
    return Recording(
        alerting_service=STANDALONE_SERVICE if scenario.service == STANDALONE_SERVICE else ENTRY_SERVICE,
        started_at=started_at,
        alerted_at=fault_at + scenario.alert_delay_fraction * scenario.fault_seconds,
        captured_at=time.time(),
        scrapes=scrapes,
        output={name: service.output for name, service in cluster.services.items()},
        changes=cluster.changes,
    )


async def _run_scenario(scenario: Scenario, cluster: Cluster) -> float:
    """Run the baseline and the fault, and return the time of the injection."""
    await asyncio.sleep(scenario.baseline_seconds * UNRELATED_CHANGE_FRACTION)
    if scenario.unrelated_change == STANDALONE_SERVICE:
        cluster.trigger_release(STANDALONE_SERVICE)
    elif scenario.unrelated_change:
        await cluster.update_config(scenario.unrelated_change, HARMLESS_SLOW_REQUEST_MS)
    await asyncio.sleep(scenario.baseline_seconds * (1 - UNRELATED_CHANGE_FRACTION))
    fault_at = time.time()
    await inject_fault(cluster, scenario.fault, scenario.service, scenario.strength)
    await asyncio.sleep(scenario.fault_seconds)
    return fault_at

"""Scrapes /metrics and converts the responses to series, as a metrics backend would."""

import asyncio
import math
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

import aiohttp
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from lab.supervisor import Supervisor

SCRAPE_INTERVAL_SECONDS = 0.5
SCRAPE_TIMEOUT_SECONDS = 2.0
QUANTILES = (0.5, 0.95)
QUANTILE_WINDOW_SCRAPES = 4
RECORDED_PREFIXES = (
    "http_",
    "db_",
    "process_cpu_",
    "process_resident_",
    "process_open_",
    "process_start_",
    "python_gc_collections",
)

Buckets = dict[float, float]
"""A histogram's cumulative count at each upper bound."""


@dataclass(frozen=True)
class Scrape:
    time: float
    body: str | None
    """None if the service did not respond."""
    restart_count: int


async def scrape_metrics(session: aiohttp.ClientSession, service: Supervisor, scrapes: list[Scrape]) -> NoReturn:
    """Append responses to `scrapes` unparsed, because parsing would block the proxies that share this process."""
    while True:
        await asyncio.sleep(SCRAPE_INTERVAL_SECONDS - time.time() % SCRAPE_INTERVAL_SECONDS)
        scraped_at = round(time.time() / SCRAPE_INTERVAL_SECONDS) * SCRAPE_INTERVAL_SECONDS
        try:
            async with asyncio.timeout(SCRAPE_TIMEOUT_SECONDS), session.get(f"{service.url}/metrics") as response:
                body = await response.text()
        except (aiohttp.ClientError, TimeoutError):
            body = None
        if not scrapes or scraped_at > scrapes[-1].time:
            scrapes.append(Scrape(scraped_at, body, service.restart_count))


def iter_samples(scrapes: list[Scrape]) -> Iterator[tuple[float, str, float]]:
    """Yield (time, metric, value).

    Values are summed over labels, counters stay cumulative, and histograms become quantiles.
    """
    window: deque[dict[str, Buckets]] = deque(maxlen=QUANTILE_WINDOW_SCRAPES + 1)
    process_start = None
    for scrape in scrapes:
        yield scrape.time, "up", float(scrape.body is not None)
        yield scrape.time, "process_restarts_total", float(scrape.restart_count)
        if scrape.body is None:
            continue
        values, histograms = _parse_metrics(scrape.body)
        yield from ((scrape.time, name, value) for name, value in values.items())
        if values.get("process_start_time_seconds") != process_start:
            # A new process resets its counters.
            process_start = values.get("process_start_time_seconds")
            window.clear()
            window.append({})
        window.append(histograms)
        for name, buckets in histograms.items():
            recent = {bound: count - window[0].get(name, {}).get(bound, 0.0) for bound, count in buckets.items()}
            if recent[math.inf] > 0:
                yield from ((scrape.time, f"{name}_p{q * 100:.0f}", _compute_quantile(q, recent)) for q in QUANTILES)


def _parse_metrics(body: str) -> tuple[dict[str, float], dict[str, Buckets]]:
    values: dict[str, float] = defaultdict(float)
    histograms: dict[str, Buckets] = defaultdict(lambda: defaultdict(float))
    for family in text_string_to_metric_families(body):
        if not family.name.startswith(RECORDED_PREFIXES):
            continue
        for sample in family.samples:
            if family.type != "histogram":
                values[sample.name] += sample.value
            elif "le" in sample.labels:
                histograms[family.name][float(sample.labels["le"])] += sample.value
    return values, histograms


def _compute_quantile(q: float, buckets: Buckets) -> float:
    """Return quantile `q`, interpolating linearly within the bucket like PromQL's histogram_quantile."""
    bounds = sorted(buckets)[:-1]
    return round(float(np.interp(q * buckets[math.inf], [0, *(buckets[bound] for bound in bounds)], [0, *bounds])), 5)

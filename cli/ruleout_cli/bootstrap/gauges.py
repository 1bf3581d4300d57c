"""Installation-wide gauges, read from the bus and the store on each Prometheus scrape."""

import asyncio
from collections.abc import Callable, Collection, Coroutine, Iterable
from functools import partial
from typing import Any

from opentelemetry.metrics import CallbackOptions, Observation

from ruleout.errors import UnavailableError
from ruleout.llm.budget import BudgetTracker
from ruleout.model.storage_usage import StorageUsage
from ruleout.resilience.single_flight import SingleFlight
from ruleout.telemetry.metrics import meter
from ruleout_cli.bootstrap.container import Container

GAUGE_TIMEOUT_SECONDS = 1.0
"""Per gauge. The sum over all gauges must stay below the scrape timeout."""
STORAGE_USAGE_TTL_SECONDS = 300
"""Measuring visits every blob, which is too slow for each scrape."""

GaugeReader = Callable[[], Coroutine[Any, Any, Iterable[Observation]]]


def register_gauges(container: Container, roles: Collection[str]) -> None:
    limits = container.settings.spending
    storage_measurements = SingleFlight[StorageUsage](result_ttl_seconds=STORAGE_USAGE_TTL_SECONDS)
    get_storage_usage = partial(storage_measurements.run, "usage", container.measure_storage)

    async def read_readiness() -> list[Observation]:
        return [Observation(int(await container.readiness.is_ready()))]

    async def read_backlog() -> list[Observation]:
        return [Observation(count, {"group": group}) for group, count in (await container.bus.get_backlog()).items()]

    async def read_dead_letter_count() -> list[Observation]:
        return [Observation(await container.bus.count_dead_letters())]

    async def read_daily_usage() -> list[Observation]:
        usage = await BudgetTracker(container.records, container.clock, limits).get_daily_cost()
        return _build_observations("unit", dollars=usage.dollars, tokens=usage.tokens)

    async def read_daily_limits() -> list[Observation]:
        return _build_observations("unit", dollars=limits.dollars_per_day, tokens=limits.tokens_per_day)

    async def read_judgement_counts() -> list[Observation]:
        accuracy = await container.feedback_repository.compute_overall_accuracy()
        return _build_observations("judgement", right=accuracy.right, wrong=accuracy.cases - accuracy.right)

    async def read_storage_size() -> list[Observation]:
        usage = await get_storage_usage()
        return _build_observations(
            "kind", database=usage.database_bytes, data=usage.data_bytes, cache=usage.cache_bytes
        )

    async def read_storage_growth() -> list[Observation]:
        return [Observation((await get_storage_usage()).growth_bytes_per_day)]

    _register_gauge("ready", "1 if the process can write to its bus and its store.", read_readiness)
    # Both roles export these, so that the backlog stays visible when either one is down.
    if "api" in roles or "orchestrator" in roles:
        _register_gauge("backlog.messages", "Messages that wait for a handler, by group.", read_backlog)
        _register_gauge(
            "dead_letters", "Messages that could not be handled, and wait for a person.", read_dead_letter_count
        )
    if "orchestrator" in roles:
        _register_gauge("storage.bytes", "The size of what is stored, by kind.", read_storage_size)
        _register_gauge("storage.daily_growth_bytes", "The mean daily growth over 7 days.", read_storage_growth)
    if "scorer" in roles:
        _register_gauge(
            "model.spent_today",
            "Spent on models this UTC day, with what is set aside for calls under way.",
            read_daily_usage,
        )
        _register_gauge("model.daily_cap", "The most that may be spent on models in a day.", read_daily_limits)
    if "learning" in roles:
        _register_gauge("judged_verdicts", "Verdicts that people have judged.", read_judgement_counts)


def _build_observations(label: str, **values: float) -> list[Observation]:
    return [Observation(value, {label: name}) for name, value in values.items()]


def _register_gauge(name: str, description: str, read: GaugeReader) -> None:
    loop = asyncio.get_running_loop()

    def observe_gauge(options: CallbackOptions) -> Iterable[Observation]:
        """Run `read` on the event loop from the scrape thread. On failure, report no value rather than a stale one."""
        try:
            return asyncio.run_coroutine_threadsafe(read(), loop).result(GAUGE_TIMEOUT_SECONDS)
        except (TimeoutError, UnavailableError):
            return ()

    meter.create_observable_gauge(f"ruleout.{name}", [observe_gauge], description=description)

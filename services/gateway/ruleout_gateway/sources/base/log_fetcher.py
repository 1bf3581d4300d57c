"""Fetch and sample the logs of selected components from any log store."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import polars as pl

from ruleout.model.incident import DataKind
from ruleout.ports.tools import SAMPLED_MARKER
from ruleout.tables import SCHEMAS, TIME_DTYPE
from ruleout_gateway.formats.logs.parser import normalize_logs
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow
from ruleout_gateway.sources.base.query_session import gather_or_cancel
from ruleout_gateway.sources.base.range_retry import retry_with_shorter_range
from ruleout_gateway.sources.base.sampling import RowBatch, sample_window

MAX_LINE_COUNT = 2000
"""The limit per request. A high-volume component yields this many error lines and as many sampled lines."""
SAMPLED_WARNING = f"what was read of busy logs {SAMPLED_MARKER}, with lines of trouble first"
ERROR_KEYWORDS = (
    *("error", "exception", "fatal", "panic", "traceback", "warn", "warning", "fail", "failed"),
    *("timeout", "refused", "denied", "killed"),
)


class LogLine(NamedTuple):
    time: int
    """Microseconds since the epoch."""
    component: str
    message: str
    trace_id: str | None = None
    stream: str | None = None
    level: str | None = None


@dataclass(frozen=True)
class LogSearch:
    component: str | None
    """None selects all components, for an alert that names no service."""
    errors_only: bool = False

    @property
    def components(self) -> tuple[str, ...]:
        return (self.component,) if self.component else ()


LineFetcher = Callable[[QueryContext, LogSearch, TimeWindow, int], Coroutine[Any, Any, RowBatch]]


class LogStore(Protocol):
    async def fetch_lines(
        self, context: QueryContext, search: LogSearch, window: TimeWindow, limit: int
    ) -> RowBatch: ...

    async def add_log_citation(self, context: QueryContext, search: LogSearch) -> None: ...


def build_log_batch(lines: Iterable[LogLine], *, is_truncated: bool) -> RowBatch:
    schema = {**SCHEMAS[DataKind.LOGS], "time": pl.Int64()}
    return RowBatch(
        pl.DataFrame(list(lines), schema, orient="row").with_columns(pl.col("time").cast(TIME_DTYPE)), is_truncated
    )


async def fetch_logs(store: LogStore, context: QueryContext) -> None:
    await gather_or_cancel(
        *(_fetch_component_logs(store, context, LogSearch(name)) for name in context.target_components or (None,))
    )


async def _fetch_component_logs(store: LogStore, context: QueryContext, search: LogSearch) -> None:
    with context.capture_failure(f"logs of {search.component}" if search.component else None):
        table, is_truncated = await retry_with_shorter_range(
            context, lambda: store.fetch_lines(context, search, context.window, MAX_LINE_COUNT)
        )
        if is_truncated:
            table = await sample_logs(store.fetch_lines, context, search, MAX_LINE_COUNT)
            context.warnings.append(SAMPLED_WARNING)
        context.tables.append(await asyncio.to_thread(normalize_logs, table.sort("time", maintain_order=True)))
        await store.add_log_citation(context, search)


async def sample_logs(fetch_lines: LineFetcher, context: QueryContext, search: LogSearch, limit: int) -> pl.DataFrame:
    """Return a sample of `limit` lines plus as many separately fetched error lines, which sampling would miss."""
    error_search = replace(search, errors_only=True)
    error_lines, is_truncated = await fetch_lines(context, error_search, context.window, limit)
    if is_truncated:
        error_lines, _ = await sample_window(context, partial(fetch_lines, context, error_search), limit)
    sampled_lines, _ = await sample_window(context, partial(fetch_lines, context, search), limit)
    return pl.concat([sampled_lines, error_lines.join(sampled_lines, ["time", "message"], "anti")])

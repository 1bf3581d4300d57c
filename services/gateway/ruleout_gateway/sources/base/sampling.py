"""Sample a time window by fetching a limited number of rows from each of its sub-windows.

A query for the newest N rows would return only the incident, with no baseline to compare it with.
"""

from collections.abc import Callable, Coroutine
from datetime import timedelta
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow
from ruleout_gateway.sources.base.query_session import gather_or_cancel

HALVING_COUNT = 6
POST_ALERT_WINDOW_COUNT = 2


class RowBatch(NamedTuple):
    table: pl.DataFrame
    is_truncated: bool
    """Whether the window may contain more rows."""


def split_window(context: QueryContext) -> list[TimeWindow]:
    """Split the window into sub-windows that shrink toward the alert, since most faults start shortly before it."""
    start, end = context.window
    pre_alert_duration, post_alert_duration = context.alert_time - start, end - context.alert_time
    edges = [context.alert_time - pre_alert_duration / 2**index for index in range(HALVING_COUNT + 1)]
    edges += [
        context.alert_time + post_alert_duration * index / POST_ALERT_WINDOW_COUNT
        for index in range(POST_ALERT_WINDOW_COUNT + 1)
    ]
    return [
        TimeWindow(window_start, window_end)
        for window_start, window_end in pairwise(edges)
        if window_end - window_start >= timedelta(seconds=1)
    ] or [context.window]


async def sample_window(
    context: QueryContext, fetch_batch: Callable[[TimeWindow, int], Coroutine[Any, Any, RowBatch]], limit: int
) -> RowBatch:
    windows = split_window(context)
    batches = await gather_or_cancel(*(fetch_batch(window, max(1, limit // len(windows))) for window in windows))
    return RowBatch(pl.concat(batch.table for batch in batches), any(batch.is_truncated for batch in batches))

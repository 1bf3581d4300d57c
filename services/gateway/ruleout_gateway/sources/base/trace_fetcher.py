"""Parsing and sampling that the trace sources share."""

from collections.abc import Callable, Coroutine
from typing import Any

import polars as pl

from ruleout.model.incident import DataKind
from ruleout.ports.tools import SAMPLED_MARKER
from ruleout_gateway.formats.normalization import cast_to_schema
from ruleout_gateway.formats.traces.json_exports import read_traces
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow
from ruleout_gateway.sources.base.range_retry import retry_with_shorter_range
from ruleout_gateway.sources.base.sampling import RowBatch, sample_window


async def parse_spans(context: QueryContext, content: bytes) -> pl.DataFrame:
    return cast_to_schema(await context.parse_response(lambda file: read_traces(content, file)), DataKind.SPANS)


async def sample_traces(
    context: QueryContext, fetch_batch: Callable[[TimeWindow, int], Coroutine[Any, Any, RowBatch]], limit: int
) -> None:
    """Append a sample of up to `limit` traces to `context`.

    There is no initial attempt to fetch the whole window, since traces are large and it would rarely succeed.
    """
    batch = await retry_with_shorter_range(context, lambda: sample_window(context, fetch_batch, limit))
    context.tables.append(batch.table)
    if batch.is_truncated:
        context.warnings.append(f"what was read of the traces {SAMPLED_MARKER}")

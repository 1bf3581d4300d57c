"""Link spans to their parents, as arrays. Orphans, duplicates and cycles are tolerated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ruleout_agents.model.arrays import BoolArray, FloatArray, IntArray

MAX_DEPTH_LOG2 = 8
_VARIABLE_PATTERN = r"\?.*|\b[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4,})+\b|\b\d{2,}\b|\b\d+$"


@dataclass(frozen=True)
class SpanTable:
    """One value per span. Durations are in milliseconds."""

    components: list[str]
    steps: list[tuple[str, str]]
    """The distinct pairs of component and operation, with ids in the operation masked."""
    component: IntArray
    step: IntArray
    trace: IntArray
    parent: IntArray
    """-1 at a root or an orphan."""
    start: FloatArray
    duration: FloatArray
    failed: BoolArray
    has_status: bool
    child_count: IntArray
    self_time: FloatArray
    """The time during which no child span ran."""
    is_entry: BoolArray
    """Whether the span is the entry point of a request into a component."""
    entry_span: IntArray
    """The index of the entry span that the span runs under."""

    @cached_property
    def has_client_span(self) -> BoolArray:
        """Marks entry spans whose parent is the client span of that call. The parent's self time is transit time."""
        parent = self.parent
        has_client_span: BoolArray = (
            self.is_entry & (parent >= 0) & ~self.is_entry[parent] & (self.child_count[parent] == 1)
        )
        return has_client_span


def build_span_table(table: pl.DataFrame) -> SpanTable | None:
    """Return the spans in `table` with their parent links, or None if it has no usable span."""
    spans = (
        table.lazy()
        .filter(
            pl.col("time").is_not_null(), pl.col("component").is_not_null(), pl.col("duration_ms").is_between(0, 1e12)
        )
        .select(
            "component",
            "duration_ms",
            "error",
            pl.col("operation").fill_null(""),
            start=pl.col("time").to_physical() / 1e6,
            trace=pl.col("trace_id").hash(),
            key=pl.col("trace_id").hash() ^ pl.col("span_id").hash(1),
            parent_key=pl.col("trace_id").hash() ^ pl.when(pl.col("parent_id") != "").then(pl.col("parent_id").hash(1)),
            anonymous=pl.col("span_id").is_null(),
        )
        .filter(pl.col("key").is_first_distinct() | pl.col("anonymous"))
        .with_row_index("row")
        .collect()
    )
    if spans.is_empty():
        return None
    operations = spans.select("component", "operation").unique()
    operations = operations.with_columns(masked=pl.col("operation").str.replace_all(_VARIABLE_PATTERN, "*"))
    operations = operations.with_columns(
        step=pl.struct("component", "masked").rank("dense") - 1, owner=pl.col("component").rank("dense") - 1
    )
    parents = spans.filter(~pl.col("anonymous")).select(parent_key="key", parent="row")
    spans = spans.join(operations, ["component", "operation"], maintain_order="left")
    spans = spans.join(parents, "parent_key", "left", maintain_order="left")

    def get_int_column(column: str) -> IntArray:
        return spans[column].cast(pl.Int64).fill_null(-1).to_numpy()

    rows, parent, component = np.arange(spans.height), get_int_column("parent"), get_int_column("owner")
    parent = np.where(parent == rows, -1, parent)
    start, duration = spans["start"].to_numpy(), spans["duration_ms"].to_numpy()
    is_entry = (parent < 0) | (component[parent] != component)
    entry_span = np.where(is_entry, rows, parent)
    for _ in range(MAX_DEPTH_LOG2):
        entry_span = entry_span[entry_span]
    return SpanTable(
        components=operations["component"].unique().sort().to_list(),
        steps=operations.unique("step").sort("step").select("component", "masked").rows(),
        component=component,
        step=get_int_column("step"),
        trace=spans["trace"].rank("dense").cast(pl.Int64).to_numpy() - 1,
        parent=parent,
        start=start,
        duration=duration,
        failed=spans["error"].fill_null(False).to_numpy(),
        has_status=spans["error"].null_count() < spans.height,
        child_count=np.bincount(parent[parent >= 0], minlength=spans.height),
        self_time=_compute_self_times(parent, start, duration),
        is_entry=is_entry,
        entry_span=entry_span,
    )


def _compute_self_times(parent: IntArray, start: FloatArray, duration: FloatArray) -> FloatArray:
    """Return each span's duration minus that of its children: the lesser of their sum and their extent."""
    has_parent = parent >= 0
    parent_rows, start_offsets = parent[has_parent], (start[has_parent] - start[parent[has_parent]]) * 1000
    first_start, last_end = np.full(len(parent), np.inf), np.full(len(parent), -np.inf)
    np.minimum.at(first_start, parent_rows, start_offsets)
    np.maximum.at(last_end, parent_rows, start_offsets + duration[has_parent])
    child_time = np.minimum(
        np.bincount(parent_rows, duration[has_parent], len(parent)), np.maximum(last_end - first_start, 0)
    )
    self_time: FloatArray = np.maximum(duration - child_time, 0)
    return self_time

"""Extract the sequence of child spans of each request."""

from dataclasses import dataclass, replace

import numpy as np

from ruleout_agents.detection.path_deviations import NO_STEP, Transitions
from ruleout_agents.features.spans.span_table import SpanTable
from ruleout_agents.model.arrays import IntArray
from ruleout_agents.model.origin import Origin
from ruleout_agents.model.time_buckets import TimeBuckets, encode_dense_ids

COMPLETION_QUANTILE = 0.99
"""A request that starts within this duration quantile of the end of the data may be incomplete."""


@dataclass(frozen=True)
class SpanPaths:
    """A state is a span's step with its latest child. A transition leads to its next child."""

    origin: Origin
    transitions: Transitions
    steps: list[tuple[str, str]]
    """The component and operation of each step."""
    state_steps: IntArray
    """The step of each state."""


def extract_span_paths(span_table: SpanTable, buckets: TimeBuckets, origin: Origin) -> SpanPaths | None:
    """Return the transitions of the complete requests in `span_table`, or None if there are none."""
    if not span_table.is_entry.any():
        return None
    labels, child_rows = _label_spans(span_table)
    step, parent, step_count = span_table.step, span_table.parent, len(span_table.steps) + 1
    child_rows = child_rows[np.lexsort((labels[child_rows], span_table.start[child_rows], parent[child_rows]))]
    parent_rows = parent[child_rows]
    is_first_child = np.diff(parent_rows, prepend=-1) != 0
    is_last_child = np.diff(parent_rows, append=-1) != 0
    childless_rows = np.flatnonzero(
        (span_table.child_count == 0) & (np.bincount(step[parent_rows], minlength=step_count) > 0)[step]
    )

    spans = np.concatenate([parent_rows, parent_rows[is_last_child], childless_rows])
    previous_steps = np.concatenate(
        [
            np.where(is_first_child, NO_STEP, np.roll(labels[child_rows], 1)),
            labels[child_rows[is_last_child]],
            childless_rows * 0 + NO_STEP,
        ]
    )
    next_steps = np.concatenate([labels[child_rows], np.full(is_last_child.sum() + len(childless_rows), NO_STEP)])
    end_times = span_table.start + span_table.duration / 1000
    times = np.concatenate(
        [span_table.start[child_rows], end_times[parent_rows[is_last_child]], end_times[childless_rows]]
    )
    is_complete = (
        span_table.start[spans]
        < span_table.start.max() - np.quantile(span_table.duration[span_table.is_entry], COMPLETION_QUANTILE) / 1000
    )
    if not is_complete.any():
        return None
    spans, previous_steps = spans[is_complete], previous_steps[is_complete]
    states, example_indexes = encode_dense_ids(step[spans] * step_count + previous_steps + 1)

    transition_buckets = replace(buckets, bucket_indexes=buckets.bucket_indexes[spans])
    transitions = Transitions(
        states,
        previous_steps,
        next_steps[is_complete],
        span_table.trace[spans],
        times[is_complete],
        np.zeros(len(spans), bool),
        transition_buckets,
    )
    return SpanPaths(origin, transitions, span_table.steps, step[spans[example_indexes]])


def _label_spans(span_table: SpanTable) -> tuple[IntArray, IntArray]:
    """Return each span's step, and the indexes of spans with a parent. A client span gets the callee's step."""
    labels = span_table.step.copy()
    labels[span_table.parent[span_table.has_client_span]] = span_table.step[span_table.has_client_span]
    return labels, np.flatnonzero(span_table.parent >= 0)

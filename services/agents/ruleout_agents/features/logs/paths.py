"""Extract the sequence of log statements of each traced request."""

from dataclasses import dataclass, replace

import numpy as np

from ruleout_agents.detection.path_deviations import NO_STEP, Transitions
from ruleout_agents.features.logs.records import LogPattern, LogRecords
from ruleout_agents.model.origin import Origin
from ruleout_agents.model.time_buckets import TimeBuckets, encode_dense_ids

_SOURCE_LINE_PATTERN = r"^.{0,200}?[A-Za-z](?:#|\.(?:go|py|java|kt|scala|js|ts|rb|cs|cc|cpp|c|rs|php):)([0-9]{1,5})"
"""Captures the source line number, which distinguishes two statements that log the same text."""
_SOURCE_LINE_LIMIT = 100_000


@dataclass(frozen=True)
class LogPaths:
    """A transition leads from one statement to the next that the same component logs for the same trace."""

    origin: Origin
    transitions: Transitions
    patterns: list[LogPattern]
    """The pattern of each statement."""


def extract_log_paths(records: LogRecords, buckets: TimeBuckets, origin: Origin) -> LogPaths | None:
    """Return the transitions of the timestamped `records` that have a trace id, or None if there are none."""
    table = records.table.head(len(records.times))
    traced_rows = np.flatnonzero((table["trace_id"] != "").fill_null(False).to_numpy())
    if not len(traced_rows):
        return None
    table = table if len(traced_rows) == table.height else table[traced_rows]
    source_lines = table["message"].str.extract(_SOURCE_LINE_PATTERN).cast(int).fill_null(0).to_numpy()
    statements, examples = encode_dense_ids(records.pattern_ids[traced_rows] * _SOURCE_LINE_LIMIT + source_lines)
    _, traces = np.unique(table["trace_id"].hash().to_numpy(), return_inverse=True)
    requests = traces * (records.component_ids.max() + 1) + records.component_ids[traced_rows]

    order = np.lexsort((statements, records.times[traced_rows], requests))
    states, rows = statements[order], traced_rows[order]
    next_states = np.where(np.diff(requests[order], append=-1) == 0, np.roll(states, -1), NO_STEP)
    patterns = [records.patterns[pattern_id] for pattern_id in records.pattern_ids[traced_rows[examples]]]
    is_failure = np.array([*(pattern.is_failure for pattern in patterns), False])

    traced_buckets = replace(buckets, bucket_indexes=buckets.bucket_indexes[rows])
    transitions = Transitions(
        states, states, next_states, traces[order], records.times[rows], is_failure[next_states], traced_buckets
    )
    return LogPaths(origin, transitions, patterns)

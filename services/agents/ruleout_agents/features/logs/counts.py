"""Count the lines of log patterns per time bucket."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from ruleout.model.analyst import Analyst
from ruleout_agents.features.logs.records import LogPattern, LogRecords
from ruleout_agents.model.arrays import FloatArray, IntArray
from ruleout_agents.model.origin import Origin
from ruleout_agents.model.time_buckets import TimeBuckets

MIN_ROUTINE_LINE_COUNT = 10
MAX_ROUTINE_PATTERN_COUNT = 20_000


@dataclass(frozen=True)
class PatternCounts:
    """Matrices with one row per pattern."""

    buckets: TimeBuckets
    line_counts: FloatArray
    exposure: FloatArray
    """1 in the buckets that the log of the pattern's component covers, else 0."""


@dataclass(frozen=True)
class FailurePatterns:
    """The failure patterns of one domain."""

    origin: Origin
    patterns: list[LogPattern]
    counts: PatternCounts | None
    """None if no line has a timestamp."""


@dataclass(frozen=True)
class RoutinePatterns:
    """The most frequent patterns that state no failure."""

    origin: Origin
    patterns: list[LogPattern]
    counts: PatternCounts
    active_buckets: FloatArray
    """1 in the buckets in which the pattern's component logged anything, else 0."""


@dataclass(frozen=True)
class ErrorFreeLogs:
    origin: Origin
    line_counts: dict[str, int]
    """The line count of each component that logs no failure."""


def count_failure_patterns(
    records: LogRecords, buckets: TimeBuckets | None, origin: Origin
) -> dict[Analyst, FailurePatterns]:
    pattern_ids: list[int] = []
    rows_by_domain = defaultdict(list)
    for pattern_id, pattern in enumerate(records.patterns):
        if pattern.signal and pattern.is_failure:
            rows_by_domain[pattern.signal.domain].append(len(pattern_ids))
            pattern_ids.append(pattern_id)
    counts = _count_lines(records, np.array(pattern_ids), buckets)[0] if buckets and pattern_ids else None
    return {
        domain: FailurePatterns(
            origin,
            [records.patterns[pattern_ids[row]] for row in rows],
            counts and PatternCounts(counts.buckets, counts.line_counts[rows], counts.exposure[rows]),
        )
        for domain, rows in rows_by_domain.items()
    }


def count_routine_patterns(records: LogRecords, buckets: TimeBuckets, origin: Origin) -> RoutinePatterns | None:
    totals = np.array([0 if pattern.is_failure else pattern.count for pattern in records.patterns])
    pattern_count = min(MAX_ROUTINE_PATTERN_COUNT, (totals >= MIN_ROUTINE_LINE_COUNT).sum())
    if not pattern_count:
        return None
    pattern_ids = np.argsort(-totals, kind="stable")[:pattern_count]
    counts, volumes = _count_lines(records, pattern_ids, buckets)
    patterns = [records.patterns[pattern_id] for pattern_id in pattern_ids]
    return RoutinePatterns(origin, patterns, counts, (volumes > 0).astype(float))


def count_error_free_lines(records: LogRecords, origin: Origin) -> ErrorFreeLogs:
    failing_components = {pattern.component for pattern in records.patterns if pattern.is_failure}
    line_counts = Counter[str]()
    for pattern in records.patterns:
        if pattern.component not in failing_components:
            line_counts[pattern.component] += pattern.count
    return ErrorFreeLogs(origin, dict(line_counts))


def _count_lines(records: LogRecords, pattern_ids: IntArray, buckets: TimeBuckets) -> tuple[PatternCounts, FloatArray]:
    """Return the counts of `pattern_ids`, and for each the line count per bucket of its whole component."""
    component_by_pattern = np.zeros(len(records.patterns), np.intp)
    component_by_pattern[records.pattern_ids] = records.component_ids
    component_ids, timestamped_rows = component_by_pattern[pattern_ids], slice(len(records.times))
    line_counts = buckets.count_by_category(pattern_ids, records.pattern_ids[timestamped_rows])
    volumes = buckets.count_by_category(component_ids, records.component_ids[timestamped_rows])
    has_started = np.cumsum(volumes, axis=1) > 0
    if buckets.alert_index is not None:
        # For a component that logs mostly failures, the empty buckets before them are the baseline.
        is_failure = np.array([pattern.is_failure for pattern in records.patterns])[records.pattern_ids]
        failure_counts = buckets.count_by_category(
            component_ids, records.component_ids[timestamped_rows], is_failure[timestamped_rows]
        )
        has_started |= (volumes.sum(1) <= 2 * failure_counts.sum(1))[:, None]
    return PatternCounts(buckets.drop_samples(), line_counts, has_started.astype(float)), volumes

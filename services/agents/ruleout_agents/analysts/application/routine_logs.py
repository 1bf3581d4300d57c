"""Measure log lines that state no failure."""

from collections.abc import Iterator

import numpy as np

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.analysts.base.log_frequency import build_rate_measurement, normalize_to_bursts
from ruleout_agents.detection.rates import find_rate_increases
from ruleout_agents.features.logs.counts import ErrorFreeLogs, RoutinePatterns
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.measurement import ANOMALY_THRESHOLD, Measurement

ROUTINE_WEIGHT = 0.5
"""Routine patterns vary with the request mix, so their changes have a lower weight."""


@define_analyzer(RoutinePatterns, Analyst.APPLICATION)
def measure_routine_patterns(routine: RoutinePatterns) -> Iterator[Measurement]:
    """Yield a measurement for each routine pattern that became more frequent or is no longer logged."""
    buckets, line_counts, active_buckets = routine.counts.buckets, routine.counts.line_counts, routine.active_buckets
    rate_increases = find_rate_increases(
        normalize_to_bursts(line_counts), routine.counts.exposure, buckets.alert_index, bounded=False
    )
    absences = find_rate_increases(
        active_buckets * (line_counts == 0), active_buckets, buckets.alert_index, bounded=True
    )
    has_disappeared = absences.events_after == absences.trials_after
    for increases, is_eligible in ((rate_increases, np.ones_like(has_disappeared)), (absences, has_disappeared)):
        is_anomalous = increases.anomaly_score * ROUTINE_WEIGHT >= ANOMALY_THRESHOLD
        for row in np.flatnonzero(is_eligible & is_anomalous).tolist():
            measurement = build_rate_measurement(
                routine.patterns[row],
                Signal.LOG_CHANGE,
                routine.origin.source,
                buckets,
                increases,
                row,
                line_counts[row],
            )
            measurement.anomaly_score *= ROUTINE_WEIGHT
            yield measurement


@define_analyzer(ErrorFreeLogs, Analyst.APPLICATION)
def measure_error_free_logs(logs: ErrorFreeLogs) -> Iterator[Measurement]:
    """Yield a normal measurement for each component that logs no failure, which is evidence too."""
    for component, line_count in logs.line_counts.items():
        query = f"component={component!r}: lines that state a failure"
        summary = f"{component}: no failure in {line_count:,} log lines"
        yield Measurement(component, Signal.ERROR_LOG, 0.0, logs.origin.source, query, custom_summary=summary)

"""Detect restarts without a clean shutdown in logs."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from ruleout.model.analyst import Analyst
from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.signals import Signal
from ruleout_agents.features.logs.records import LogPattern
from ruleout_agents.features.logs.runs import ProcessLog, ProcessLogs
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.measurement import Measurement

STARTUP_LINE_COUNT = 20
"""One startup logs several startup lines. One counts as a restart only after this many lines or after a crash."""
SHUTDOWN_LINE_COUNT = 20
"""A clean shutdown is logged within this many lines of the end of a run."""


@define_analyzer(ProcessLogs, Analyst.INFRASTRUCTURE)
def measure_restarts(process_logs: ProcessLogs) -> Iterator[Measurement]:
    for process_log in process_logs.logs:
        restarts = list(_find_restarts(process_log, process_logs.patterns))
        if not restarts:
            continue
        pattern, time = restarts[0]
        count_text = "once" if len(restarts) == 1 else f"{len(restarts)} times"
        text = f"{pattern.component} started again {count_text} with no clean shutdown"
        yield Measurement(
            pattern.component,
            Signal.RESTARTS,
            0.7 * (1 - 0.6 ** len(restarts)),
            process_logs.origin.source,
            pattern.query,
            after=len(restarts),
            magnitude=float(np.log1p(len(restarts))),
            onset=None if math.isnan(time) else time,
            custom_summary=text,
            quote=pattern.quote,
            caveat=BlindSpot(gap=BlindSpotKind.UNCLEAN_STOP, text=f"{text}, so its last lines may be lost"),
        )


def _find_restarts(process_log: ProcessLog, patterns: Mapping[int, LogPattern]) -> Iterator[tuple[LogPattern, float]]:
    """Yield the pattern and time of each startup line in `process_log` that follows an unclean stop."""
    previous_start, last_shutdown, has_crashed = -1, None, False
    initial_pattern = None
    columns = (process_log.line_indexes, process_log.pattern_ids, process_log.times)
    for line_index, pattern_id, time in zip(*(column.tolist() for column in columns), strict=True):
        pattern = patterns[pattern_id]
        if pattern.signal is not Signal.STARTUP:
            has_crashed |= pattern.is_crash
            last_shutdown = line_index if pattern.signal is Signal.SHUTDOWN else last_shutdown
            continue
        is_new_run = line_index - previous_start > STARTUP_LINE_COUNT or has_crashed
        is_clean = last_shutdown is not None and line_index - last_shutdown <= SHUTDOWN_LINE_COUNT
        # Only the pattern that began the first run marks a restart: subsystems log their own startups at any time.
        if is_new_run and not is_clean and initial_pattern in (None, pattern):
            yield pattern, time
        if previous_start < 0 and line_index <= STARTUP_LINE_COUNT:
            initial_pattern = pattern
        previous_start, last_shutdown, has_crashed = line_index, None, False

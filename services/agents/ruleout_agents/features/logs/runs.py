"""Extract the line sequence of each component whose log shows a process starting."""

from dataclasses import dataclass

import numpy as np

from ruleout.model.signals import Signal
from ruleout_agents.features.logs.records import LogPattern, LogRecords
from ruleout_agents.model.arrays import FloatArray, IntArray
from ruleout_agents.model.origin import Origin


@dataclass(frozen=True)
class ProcessLog:
    """The startup, shutdown and crash lines of one component, in order."""

    line_indexes: IntArray
    """The index of each line among all lines of the component."""
    pattern_ids: IntArray
    times: FloatArray
    """NaN for a line without a timestamp."""


@dataclass(frozen=True)
class ProcessLogs:
    origin: Origin
    logs: list[ProcessLog]
    patterns: dict[int, LogPattern]


def extract_process_logs(records: LogRecords, origin: Origin) -> ProcessLogs:
    is_startup = np.array([pattern.signal is Signal.STARTUP for pattern in records.patterns])
    is_lifecycle = is_startup | [pattern.signal is Signal.SHUTDOWN or pattern.is_crash for pattern in records.patterns]
    has_startup = np.bincount(records.component_ids, is_startup[records.pattern_ids]) > 0
    rows = np.flatnonzero(has_startup[records.component_ids])
    if not len(rows):
        return ProcessLogs(origin, [], {})
    rows = rows[np.argsort(records.component_ids[rows], kind="stable")]
    times = np.concatenate([records.times, np.full(len(records.pattern_ids) - len(records.times), np.nan)])
    logs = []
    for component_rows in np.split(rows, np.flatnonzero(np.diff(records.component_ids[rows])) + 1):
        line_indexes = np.flatnonzero(is_lifecycle[records.pattern_ids[component_rows]])
        lifecycle_rows = component_rows[line_indexes]
        logs.append(ProcessLog(line_indexes, records.pattern_ids[lifecycle_rows], times[lifecycle_rows]))
    patterns = {pattern_id: records.patterns[pattern_id] for pattern_id in np.flatnonzero(is_lifecycle).tolist()}
    return ProcessLogs(origin, logs, patterns)

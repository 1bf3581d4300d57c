"""Extract pattern counts, request paths and process runs from the logs table."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ruleout.model.analyst import Analyst
from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.incident import Incident
from ruleout_agents.features.logs.access_logs import REQUEST_DOMAINS, extract_logged_requests
from ruleout_agents.features.logs.counts import count_error_free_lines, count_failure_patterns, count_routine_patterns
from ruleout_agents.features.logs.details import extract_log_details
from ruleout_agents.features.logs.paths import extract_log_paths
from ruleout_agents.features.logs.records import parse_log_records
from ruleout_agents.features.logs.rejections import DIAGNOSTIC_SIGNALS
from ruleout_agents.features.logs.runs import extract_process_logs
from ruleout_agents.features.logs.slow_queries import extract_slow_queries
from ruleout_agents.features.table_features import TableFeatures
from ruleout_agents.model.arrays import FloatArray
from ruleout_agents.model.measurement import format_time
from ruleout_agents.model.origin import Origin
from ruleout_agents.model.time_buckets import build_event_buckets

MAX_END_GAP_SECONDS = 300
MIN_GAP_LINE_COUNT = 50
MIN_GAP_FRACTION, MIN_GAP_RATIO = 0.2, 5


def extract_log_features(table: pl.DataFrame, origin: Origin, incident: Incident) -> TableFeatures:
    features = TableFeatures()
    table = table.drop_nulls(["component", "message"])
    if table.is_empty():
        return features
    records = parse_log_records(table)
    buckets = build_event_buckets(records.times, incident.alert_time) if len(records.times) else None
    features.failing_components = {
        pattern.component for pattern in records.patterns if pattern.signal in DIAGNOSTIC_SIGNALS
    }
    for domain, failure_counts in count_failure_patterns(records, buckets, origin).items():
        features.add(domain, failure_counts)
    features.add(Analyst.INFRASTRUCTURE, extract_process_logs(records, origin))
    features.add(Analyst.DATABASE, extract_log_details(records, origin, incident.alert_time))
    features.add(Analyst.APPLICATION, count_error_free_lines(records, origin))
    if buckets:
        for feature_set in (
            count_routine_patterns(records, buckets, origin),
            extract_log_paths(records, buckets, origin),
        ):
            if feature_set:
                features.add(Analyst.APPLICATION, feature_set)
        if slow_queries := extract_slow_queries(records, buckets, origin):
            features.add(Analyst.DATABASE, slow_queries)
        if requests := extract_logged_requests(records, buckets, origin):
            for domain in REQUEST_DOMAINS:
                features.add(domain, requests)
        features.blind_spots += _find_gaps(records.times, origin.source)
        if incident.alert_time and records.times[-1] + MAX_END_GAP_SECONDS < incident.alert_time:
            text = f"{origin.source} ends at {format_time(records.times[-1])}, before the alert"
            features.blind_spots.append(BlindSpot(gap=BlindSpotKind.TRUNCATED, text=text))
    return features


def _find_gaps(times: FloatArray, source: str) -> Iterator[BlindSpot]:
    """Yield a blind spot if an otherwise continuous log has one long interval between `times`."""
    if len(times) < MIN_GAP_LINE_COUNT:
        return
    intervals = np.diff(times)
    second_index, longest_index = np.argpartition(intervals, -2)[-2:]
    is_interior = MIN_GAP_LINE_COUNT / 5 <= longest_index < len(intervals) - 1
    min_gap_seconds = max(MIN_GAP_FRACTION * intervals.sum(), MIN_GAP_RATIO * intervals[second_index], 1)
    if is_interior and intervals[longest_index] > min_gap_seconds:
        range_text = f"{format_time(times[longest_index])} and {format_time(times[longest_index + 1])}"
        yield BlindSpot(gap=BlindSpotKind.DATA_GAP, text=f"{source} has nothing between {range_text}")

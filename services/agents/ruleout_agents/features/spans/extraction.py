"""Extract durations, request counts, paths and the call graph from the spans table."""

import numpy as np
import polars as pl

from ruleout.model.analyst import Analyst
from ruleout.model.incident import Incident
from ruleout_agents.features.spans.counts import count_failures, count_requests
from ruleout_agents.features.spans.durations import extract_span_durations
from ruleout_agents.features.spans.paths import extract_span_paths
from ruleout_agents.features.spans.span_table import SpanTable, build_span_table
from ruleout_agents.features.table_features import TableFeatures
from ruleout_agents.model.origin import Origin
from ruleout_agents.model.time_buckets import build_event_buckets


def extract_span_features(table: pl.DataFrame, origin: Origin, incident: Incident) -> TableFeatures:
    span_table = build_span_table(table)
    if span_table is None:
        return TableFeatures()
    buckets = build_event_buckets(span_table.start, incident.alert_time)
    features = TableFeatures(components=set(span_table.components), calls=_extract_call_edges(span_table))
    for domain, durations in extract_span_durations(span_table, buckets, origin).items():
        features.add(domain, durations)
    requests = count_requests(span_table, buckets, origin)
    if not origin.is_sampled:
        features.add(Analyst.NETWORK, requests)
    if span_table.has_status:
        features.add(Analyst.APPLICATION, count_failures(span_table, buckets, requests))
    if paths := extract_span_paths(span_table, buckets, origin):
        features.add(Analyst.APPLICATION, paths)
    return features


def _extract_call_edges(span_table: SpanTable) -> set[tuple[str, str]]:
    names, is_remote_entry = span_table.components, span_table.is_entry & (span_table.parent >= 0)
    edges = np.unique(
        span_table.component[span_table.parent[is_remote_entry]] * len(names) + span_table.component[is_remote_entry]
    )
    return {(names[edge // len(names)], names[edge % len(names)]) for edge in edges.tolist()}

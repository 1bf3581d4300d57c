"""Split each request's duration into self time, queries, external calls and network transit."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ruleout.catalog.products import join_patterns
from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.detection.onset import IncidentPeriod, SeriesBatch, find_incident_period
from ruleout_agents.features.spans.span_table import SpanTable
from ruleout_agents.model.arrays import BoolArray, FloatArray, IntArray
from ruleout_agents.model.origin import Origin
from ruleout_agents.model.time_buckets import TimeBuckets, encode_dense_ids

FLOOR_FRACTION = 0.05
"""Latency is additive, so doubling a step that takes this fraction of a request is negligible."""
MIN_FLOOR_MILLISECONDS = 0.5
MIN_SPAN_COUNT = 6

_QUERY_PATTERN = re.compile(
    r"(?i)^(select|insert|update|upsert|commit|begin|find|aggregate|h?m?[gs]et(all)?$|delete from)\b"
    rf"|\b({join_patterns(lambda product: product.span_tokens)})\b"
)
_RPC_PATTERN = re.compile(r"\.([A-Za-z]\w*)/[A-Za-z]\w*$")
_CALL_PATTERN = re.compile(r"(?i)^(https?\b|get |post |put |patch |delete |call\b|grpc\b|rpc\b)|://|\bclient\b")


@dataclass(frozen=True)
class DurationMetric:
    """A duration that is defined on a subset of the spans and aggregated per group."""

    signal: Signal
    subject: str
    """May contain the placeholders `{operation}`, `{peer}` and `{component}`."""
    span_mask: BoolArray
    groups: IntArray
    milliseconds: FloatArray


class DurationKey(NamedTuple):
    signal: Signal
    component: str
    caller: str | None
    """Set for a transit time."""
    subject: str


@dataclass(frozen=True)
class DurationSamples:
    """One value per call."""

    rows: IntArray
    bucket_indexes: IntArray
    milliseconds: FloatArray


@dataclass(frozen=True)
class SpanDurations:
    """The mean durations of one domain, with one row per key."""

    origin: Origin
    buckets: TimeBuckets
    period: IncidentPeriod
    batch: SeriesBatch
    keys: list[DurationKey]
    transit_samples: DurationSamples | None


def extract_span_durations(span_table: SpanTable, buckets: TimeBuckets, origin: Origin) -> dict[Analyst, SpanDurations]:
    keys: list[DurationKey] = []
    rows_by_domain: dict[Analyst, list[int]] = {}
    transit_samples: dict[Analyst, DurationSamples] = {}
    blocks, families = [], []
    for family, metric in enumerate(_define_duration_metrics(span_table)):
        row_by_span, example_spans = _assign_rows(metric)
        domain_rows, is_sample = rows_by_domain.setdefault(metric.signal.domain, []), row_by_span >= 0
        if metric.signal is Signal.NETWORK_DELAY:
            transit_samples[metric.signal.domain] = DurationSamples(
                row_by_span[is_sample] + len(domain_rows),
                buckets.bucket_indexes[is_sample],
                metric.milliseconds[is_sample],
            )
        blocks.append(buckets.compute_means(row_by_span, len(example_spans), metric.milliseconds, is_sample))
        domain_rows += range(len(keys), len(keys) + len(example_spans))
        keys += [_build_key(span_table, metric, span) for span in example_spans]
        families += [family] * len(example_spans)
    if not keys:
        return {}
    floor = max(MIN_FLOOR_MILLISECONDS, FLOOR_FRACTION * _estimate_baseline_request_ms(span_table, buckets))
    ones = np.ones(len(keys))
    batch = SeriesBatch(np.vstack(blocks), floor * ones, ones, encode_dense_ids(np.array(families))[0], ones)
    period = find_incident_period(batch, buckets)
    return {
        domain: SpanDurations(
            origin,
            buckets.drop_samples(),
            period.select_rows(np.array(rows)),
            batch.select_rows(np.array(rows)),
            [keys[row] for row in rows],
            transit_samples.get(domain),
        )
        for domain, rows in rows_by_domain.items()
        if rows
    }


def _assign_rows(metric: DurationMetric) -> tuple[IntArray, list[int]]:
    """Give each group of `metric` with enough spans a row. Return each span's row or -1, and one span per row."""
    _, example_indexes, groups, counts = np.unique(
        metric.groups[metric.span_mask], return_index=True, return_inverse=True, return_counts=True
    )
    has_enough_spans = counts >= MIN_SPAN_COUNT
    row_by_span = np.full(len(metric.span_mask), -1)
    row_by_span[metric.span_mask] = np.where(has_enough_spans, np.cumsum(has_enough_spans) - 1, -1)[groups]
    return row_by_span, np.flatnonzero(metric.span_mask)[example_indexes[has_enough_spans]].tolist()


def _build_key(span_table: SpanTable, metric: DurationMetric, span: int) -> DurationKey:
    component, operation = span_table.steps[span_table.step[span]]
    is_transit = metric.signal is Signal.NETWORK_DELAY
    caller = span_table.components[span_table.component[span_table.parent[span]]] if is_transit else None
    subject = metric.subject.format(operation=operation, peer=caller, component=component)
    return DurationKey(metric.signal, component, caller, subject)


def _estimate_baseline_request_ms(span_table: SpanTable, buckets: TimeBuckets) -> float:
    baseline_durations = span_table.duration[
        (span_table.parent < 0) & (buckets.bucket_indexes <= len(buckets.times) // 3)
    ]
    return (
        float(np.minimum(baseline_durations, np.quantile(baseline_durations, 0.95)).mean())
        if len(baseline_durations)
        else 0.0
    )


def _detect_outbound_steps(span_table: SpanTable) -> BoolArray:
    """Mark the steps whose name denotes an outbound call: a URL, or an RPC service of another component."""
    services = [
        (component, (match := _RPC_PATTERN.search(operation)) and match[1]) for component, operation in span_table.steps
    ]
    served_services = {services[step] for step in np.unique(span_table.step[span_table.is_entry])}
    remote_flags = (bool(service[1]) and service not in served_services for service in services)
    return np.array(
        [
            is_remote or bool(_CALL_PATTERN.search(step[1]))
            for is_remote, step in zip(remote_flags, span_table.steps, strict=True)
        ]
    )


def _define_duration_metrics(span_table: SpanTable) -> list[DurationMetric]:
    parent, step, is_entry, has_client_span = (
        span_table.parent,
        span_table.step,
        span_table.is_entry,
        span_table.has_client_span,
    )
    in_transit = np.zeros_like(is_entry)
    in_transit[parent[has_client_span]] = True
    has_traced_callee = np.bincount(step[in_transit], minlength=len(span_table.steps)) > 0
    is_query_step = np.array([bool(_QUERY_PATTERN.search(operation)) for _, operation in span_table.steps])
    is_outbound_step = _detect_outbound_steps(span_table)
    is_query = ~is_entry & ~in_transit & is_query_step[step]
    is_untraced_call = (
        ~is_entry & ~is_query & (span_table.child_count == 0) & (has_traced_callee | is_outbound_step)[step]
    )
    self_times = np.bincount(
        span_table.entry_span, span_table.self_time * ~(in_transit | is_query | is_untraced_call), len(step)
    ).astype(float)
    edge = span_table.component[parent] * len(span_table.components) + span_table.component
    return [
        DurationMetric(Signal.LATENCY, "request duration", is_entry, span_table.component, span_table.duration),
        DurationMetric(Signal.SELF_TIME, "own work in {operation}", is_entry, step, self_times),
        DurationMetric(Signal.QUERY_LATENCY, "duration of {operation}", is_query, step, span_table.duration),
        DurationMetric(Signal.CLIENT_LATENCY, "wait for {operation}", is_untraced_call, step, span_table.duration),
        DurationMetric(
            Signal.NETWORK_DELAY,
            "transit time from {peer} to {component}",
            has_client_span,
            edge,
            span_table.self_time[parent],
        ),
    ]

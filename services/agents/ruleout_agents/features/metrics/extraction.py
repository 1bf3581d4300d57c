"""Extract the series of each domain from the metrics table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ruleout.model.analyst import Analyst
from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.incident import Incident
from ruleout.model.signals import Signal
from ruleout_agents.detection.onset import IncidentPeriod, SeriesBatch, find_incident_period
from ruleout_agents.detection.quality import find_coverage_blind_spots
from ruleout_agents.features.metrics.classification import MetricClassification, classify_metric
from ruleout_agents.features.metrics.derived import derive_series
from ruleout_agents.features.metrics.limits import SIGNALS_BY_RESOURCE, LimitedUsages, find_limited_usages
from ruleout_agents.features.metrics.metadata import START_ROLES, ProcessMetadata, extract_metadata_series
from ruleout_agents.features.metrics.series import SeriesKey, SeriesMatrix, build_series_matrix
from ruleout_agents.features.metrics.series_batch import build_series_batch
from ruleout_agents.features.table_features import TableFeatures
from ruleout_agents.model.arrays import BoolArray
from ruleout_agents.model.origin import Origin
from ruleout_agents.model.time_buckets import TimeBuckets

MIN_STEADY_FRACTION = 0.9
"""A series is steady if it has a sample in more than this fraction of the baseline's buckets."""


@dataclass(frozen=True)
class MetricSeries:
    """The series of one domain, one per row."""

    origin: Origin
    buckets: TimeBuckets
    period: IncidentPeriod
    batch: SeriesBatch
    keys: list[SeriesKey]
    counters: BoolArray
    signals: list[Signal | None]
    """None for a series of another domain, which is included because it affects the spread of its family."""


@dataclass(frozen=True)
class SeriesLifetimes:
    """The resets and ends of all series, whatever their domain."""

    origin: Origin
    buckets: TimeBuckets
    period: IncidentPeriod
    resets: dict[SeriesKey, list[float]]
    end_indexes: dict[SeriesKey, int]
    """For each component with a steady series: one of its keys, and the bucket after its last sample."""


def extract_metric_features(table: pl.DataFrame, origin: Origin, incident: Incident) -> TableFeatures:
    series = build_series_matrix(table, incident.alert_time)
    features = TableFeatures(components={key.component for key in series.keys} if series else set())
    usages = list(find_limited_usages(series)) if series else []
    series = series and derive_series(series)
    if series is None or not series.keys:
        text = f"{origin.source} holds no usable measurement"
        return TableFeatures(blind_spots=[BlindSpot(gap=BlindSpotKind.UNREADABLE, text=text)])
    classifications = [classify_metric(key.metric) for key in series.keys]
    signals = _assign_signals(series, classifications)
    batch = build_series_batch(series, classifications, signals)
    buckets = series.buckets.drop_samples()
    period = find_incident_period(batch, buckets)
    domains = [signal.domain for signal in signals]
    for domain in set(domains):
        is_own = np.array([series_domain is domain for series_domain in domains])
        rows = np.flatnonzero((np.bincount(batch.families, is_own) > 0)[batch.families])
        row_list = rows.tolist()
        domain_series = MetricSeries(
            origin,
            buckets,
            period.select_rows(rows),
            batch.select_rows(rows),
            [series.keys[row] for row in row_list],
            series.counters[rows],
            [signals[row] if domains[row] is domain else None for row in row_list],
        )
        features.add(domain, domain_series)
    end_indexes = _find_end_indexes(series, period.event_start)
    metadata_series = extract_metadata_series(table)
    # A start time is the better evidence: a counter also resets when only its exporter restarts.
    timed_components = {item.key.component for item in metadata_series if item.role in START_ROLES}
    resets = {key: times for key, times in series.resets.items() if key.component not in timed_components}
    features.add(Analyst.INFRASTRUCTURE, SeriesLifetimes(origin, buckets, period, resets, end_indexes))
    if metadata_series:
        alert_time = incident.alert_time or buckets.window[1]
        event_start_time = float(buckets.times[min(period.event_start, len(buckets.times) - 1)])
        metadata = ProcessMetadata(origin, alert_time, event_start_time, buckets.width, metadata_series)
        for domain in (Analyst.APPLICATION, Analyst.INFRASTRUCTURE, Analyst.NETWORK):
            features.add(domain, metadata)
    for domain in {SIGNALS_BY_RESOURCE[usage.resource].domain for usage in usages}:
        domain_usages = [usage for usage in usages if SIGNALS_BY_RESOURCE[usage.resource].domain is domain]
        features.add(domain, LimitedUsages(origin, buckets, period, domain_usages))
    features.blind_spots = find_coverage_blind_spots(buckets, period.start, origin.source, incident.alert_time)
    return features


def _assign_signals(series: SeriesMatrix, classifications: Sequence[MetricClassification]) -> list[Signal]:
    """Return the signal of each series. A host metric labelled with a service measures host load."""
    pairs = list(zip(series.keys, classifications, strict=True))
    hosted_components = {
        key.component
        for key, classification in pairs
        if classification.signal in (Signal.LATENCY, Signal.TRAFFIC, Signal.ERRORS)
        or (classification.signal in (Signal.CPU, Signal.MEMORY) and not classification.is_host_metric)
    }
    return [
        Signal.HOST_LOAD
        if classification.is_host_metric and key.component in hosted_components
        else classification.signal
        for key, classification in pairs
    ]


def _find_end_indexes(series: SeriesMatrix, baseline_end: int) -> dict[SeriesKey, int]:
    """Return `SeriesLifetimes.end_indexes`. It is empty if most series end early, as at the edge of an export."""
    is_present = np.isfinite(series.values)
    bucket_count = is_present.shape[1]
    if not 1 < baseline_end < bucket_count or is_present[:, -1].mean() < 0.5:
        return {}
    ends = (bucket_count - is_present[:, ::-1].argmax(1)).tolist()
    is_steady = (is_present[:, 1:baseline_end].mean(1) > MIN_STEADY_FRACTION).tolist()
    rows_by_component: dict[str, list[int]] = defaultdict(list)
    for row, key in enumerate(series.keys):
        rows_by_component[key.component].append(row)
    return {
        min((series.keys[row] for row in rows), key=SeriesKey.format_query): end
        for rows in rows_by_component.values()
        if (end := max(ends[row] for row in rows)) < bucket_count and any(is_steady[row] for row in rows)
    }

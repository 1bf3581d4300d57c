"""Suppress anomalies that also occurred at the same time one day or one week earlier."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ruleout.messages import HistoryRequest
from ruleout.model.signals import Signal
from ruleout_agents.features.metrics.history import LABELS_BY_DAY_OFFSET
from ruleout_agents.model.findings_index import FindingsIndex, get_anomaly_sort_key
from ruleout_agents.model.measurement import NOISE_THRESHOLD, Measurement, format_number

SEASONAL_SIGNALS = frozenset(
    {
        Signal.TRAFFIC,
        Signal.TRAFFIC_DROP,
        Signal.NETWORK_TRAFFIC,
        Signal.CPU,
        Signal.HOST_LOAD,
        Signal.MEMORY,
        Signal.DISK,
        Signal.CONNECTIONS,
        Signal.QUEUE,
        Signal.LATENCY,
        Signal.CLIENT_LATENCY,
        Signal.QUERY_LATENCY,
        Signal.OTHER,
    }
)
"""Signals that vary with load. Errors and restarts are faults even if they recur daily."""
MAX_METRIC_COUNT, MAX_COMPONENT_COUNT = 10, 40
"""Limits on what is fetched from earlier days."""
MIN_SEASONAL_FRACTION = 0.7
"""An anomaly is seasonal if an earlier day shows at least this fraction of its change."""


def build_history_request(findings: FindingsIndex) -> HistoryRequest | None:
    """Return the anomalous metrics in `findings` that seasonality could explain, or None if there are none."""
    measurements = (
        measurement
        for name in findings.components
        for signal in SEASONAL_SIGNALS
        for measurement in findings.get_measurements(name, signal)
        if _is_seasonal_candidate(measurement)
    )
    candidates = [
        (metric, measurement.component)
        for measurement in sorted(measurements, key=get_anomaly_sort_key)
        if (metric := measurement.metric_name)
    ]
    if not candidates or not findings.incident.started_at:
        return None
    metrics = list(dict.fromkeys(metric for metric, _ in candidates))[:MAX_METRIC_COUNT]
    components = list(dict.fromkeys(name for metric, name in candidates if metric in metrics))[:MAX_COMPONENT_COUNT]
    return HistoryRequest(metrics=tuple(sorted(metrics)), components=tuple(sorted(components)))


def suppress_seasonal_anomalies(
    measurements: Sequence[Measurement], historical_samples: pl.DataFrame
) -> list[Measurement]:
    """Return `measurements`, with a normal one in place of each that `historical_samples` explain."""
    series = historical_samples.partition_by("component", "metric", as_dict=True)
    candidates = {index: item for index, item in enumerate(measurements) if _is_seasonal_candidate(item)}
    results = list(measurements)
    traffic_reasons: dict[str, str] = {}
    for index, measurement in candidates.items():
        samples = series.get((measurement.component, measurement.subject))
        if samples is not None and (reason := _describe_seasonal_match(measurement, samples)):
            results[index] = _suppress_anomaly(measurement, reason)
            if measurement.signal is Signal.TRAFFIC:
                traffic_reasons[measurement.component] = reason
    # Spans count the same requests as the traffic metric, but have no historical samples.
    for index, measurement in candidates.items():
        reason = traffic_reasons.get(measurement.component)
        if (
            reason
            and measurement.signal is Signal.TRAFFIC
            and (measurement.component, measurement.subject) not in series
        ):
            results[index] = _suppress_anomaly(measurement, reason)
    return results


def _is_seasonal_candidate(measurement: Measurement) -> bool:
    return bool(
        measurement.anomaly_score >= NOISE_THRESHOLD
        and measurement.signal in SEASONAL_SIGNALS
        and measurement.custom_summary is None
        and measurement.subject
        and measurement.delta
        and measurement.onset
        and measurement.window
    )


def _describe_seasonal_match(measurement: Measurement, samples: pl.DataFrame) -> str | None:
    """Describe the earlier day in `samples` that explains `measurement`, or return None.

    Both the level and the change must match: a level that has only decreased since last week explains nothing.
    """
    assert measurement.window
    # Replicas change between days, so aggregate as measurements do: sum traffic and average other signals.
    is_additive = measurement.instance is None and measurement.signal in (Signal.TRAFFIC, Signal.TRAFFIC_DROP)
    value, time = pl.col("value"), pl.col("time")
    aggregated = samples.group_by("days", "time").agg(value.sum() if is_additive else value.mean())
    levels = aggregated.group_by("days").agg(
        before=value.filter(time < measurement.onset).median(),
        after=value.filter(time.is_between(measurement.onset, measurement.window[1])).median(),
    )
    for days, before, after in levels.drop_nulls().sort("days").iter_rows():
        if (
            min(after - before, after - measurement.before, key=lambda delta: delta / measurement.delta)
            / measurement.delta
            >= MIN_SEASONAL_FRACTION
        ):
            return (
                f"{format_number(after, measurement.unit)} at this hour "
                f"{LABELS_BY_DAY_OFFSET.get(days, f'{days} days')} earlier"
            )
    return None


def _suppress_anomaly(measurement: Measurement, reason: str) -> Measurement:
    summary = f"{measurement.summary}, which is usual: {reason}"
    return replace(measurement, custom_summary=summary, anomaly_score=0.0, magnitude=0.0)

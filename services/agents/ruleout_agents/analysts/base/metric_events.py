"""Detect metric anomalies other than level shifts: bursts of restarts, kills or outages, and leaks."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ruleout.model.analyst import DOMAIN_ANALYSTS
from ruleout.model.signals import Signal
from ruleout_agents.features.metrics.classification import classify_metric
from ruleout_agents.features.metrics.extraction import MetricSeries, SeriesLifetimes
from ruleout_agents.features.metrics.series import GAUGE_SIGNALS, SeriesKey
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.arrays import BoolArray, FloatArray
from ruleout_agents.model.measurement import Measurement, format_number

EVENT_COUNTER_SIGNALS = frozenset({Signal.RESTARTS, Signal.ALLOCATION_FAILURE})
LEAK_SEGMENT_COUNT, MIN_LEAK_FACTOR = 6, 1.5


def build_event_measurement(
    features: MetricSeries | SeriesLifetimes,
    key: SeriesKey,
    signal: Signal,
    anomaly_score: float,
    bucket_index: int,
    summary: str,
) -> Measurement:
    return Measurement(
        key.component,
        signal,
        anomaly_score,
        features.origin.source,
        key.format_query(),
        magnitude=anomaly_score,
        onset=float(features.buckets.times[bucket_index]),
        resolution=features.buckets.width,
        window=features.buckets.window,
        custom_summary=f"{key.format_label()}: {summary}",
        instance=key.instance,
    )


@define_analyzer(MetricSeries, *DOMAIN_ANALYSTS)
def detect_bursts(series: MetricSeries) -> Iterator[Measurement]:
    values, start = series.batch.values, series.period.event_start
    for row, (key, signal) in enumerate(zip(series.keys, series.signals, strict=True)):
        if signal in EVENT_COUNTER_SIGNALS and series.counters[row]:
            if burst := _detect_burst(values[row] > 0, start):
                event_count = max(1, round(float(np.nansum(values[row, start:])) * series.buckets.width))
                score, summary = burst[0] * (1 - 0.4**event_count), f"{key.metric} went up by {event_count}"
                yield replace(build_event_measurement(series, key, signal, score, burst[1], summary), after=event_count)
        elif signal is Signal.AVAILABILITY and classify_metric(key.metric).higher_is_better:
            is_down = values[row] == 0
            if burst := _detect_burst(is_down, start):
                down_count = int(is_down[start:].sum())
                summary = f"{key.metric} was 0 in {down_count} of the last {len(is_down) - start} samples"
                yield build_event_measurement(series, key, signal, burst[0] * (1 - 0.6**down_count), burst[1], summary)


@define_analyzer(MetricSeries, *DOMAIN_ANALYSTS)
def detect_leaks(series: MetricSeries) -> Iterator[Measurement]:
    gauges = [
        (row, key, signal)
        for row, (key, signal) in enumerate(zip(series.keys, series.signals, strict=True))
        if signal in GAUGE_SIGNALS and not classify_metric(key.metric).higher_is_better
    ]
    if not gauges:
        return
    rows = [row for row, _, _ in gauges]
    for index, first, last in _detect_steady_growth(series.batch.values[rows], series.counters[rows]):
        _, key, signal = gauges[index]
        summary = f"{key.metric} grew throughout, from {format_number(first)} to {format_number(last)}"
        growth = build_event_measurement(series, key, signal, 1 - first / last, 0, summary)
        yield replace(growth, magnitude=math.log(last / first))


def _detect_burst(has_event: BoolArray, start: int) -> tuple[float, int] | None:
    """Return the novelty of the events from `start`, from 0 to 1, and the first one's bucket; or None."""
    before, after = has_event[:start], has_event[start:]
    if not after.any():
        return None
    return max(0.0, 1 - 2 * float(before.mean() / after.mean())), start + int(after.argmax())


def _detect_steady_growth(values: FloatArray, counters: BoolArray) -> Iterator[tuple[int, float, float]]:
    """Yield (row, first level, last level) for each gauge that increases in every segment.

    A leak that began before the data has no baseline to deviate from.
    """
    segment_length = values.shape[1] // LEAK_SEGMENT_COUNT
    if segment_length < 2:
        return
    segments = values[:, -segment_length * LEAK_SEGMENT_COUNT :]
    segment_means = segments.reshape(len(values), LEAK_SEGMENT_COUNT, segment_length).mean(2)
    first, last = segment_means[:, 0], segment_means[:, -1]
    is_steady = (np.diff(segment_means) > (last - first)[:, None] / LEAK_SEGMENT_COUNT / 4).all(1)
    for row in np.flatnonzero(is_steady & (first > 0) & (last > MIN_LEAK_FACTOR * first) & (counters == 0)):
        yield int(row), float(first[row]), float(last[row])

"""Compare the request rate, failure share and latency in access logs with their baselines."""

from collections.abc import Iterator

import numpy as np

from ruleout.model.signals import Signal
from ruleout_agents.detection.onset import SeriesBatch, find_incident_period
from ruleout_agents.detection.rates import find_rate_increases
from ruleout_agents.detection.shifts import compute_anomaly_scores, find_level_shifts, get_half_score_factor
from ruleout_agents.features.logs.access_logs import LoggedRequests
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.arrays import FloatArray
from ruleout_agents.model.charting import SeriesReference
from ruleout_agents.model.measurement import NOISE_THRESHOLD, Measurement

FLOOR_REQUESTS_PER_BUCKET = 5.0
FLOOR_MILLISECONDS = 20.0
MIN_BASELINE_BUCKET_COUNT = 5


@define_analyzer(LoggedRequests, Signal.ERRORS.domain)
def measure_served_failures(requests: LoggedRequests) -> Iterator[Measurement]:
    return _measure_failures(requests, Signal.ERRORS, _select_rows(requests, has_upstream=False))


@define_analyzer(LoggedRequests, Signal.UPSTREAM_ERROR.domain)
def measure_upstream_failures(requests: LoggedRequests) -> Iterator[Measurement]:
    return _measure_failures(requests, Signal.UPSTREAM_ERROR, _select_rows(requests, has_upstream=True))


@define_analyzer(LoggedRequests, Signal.LATENCY.domain)
def measure_served_latency(requests: LoggedRequests) -> Iterator[Measurement]:
    return _measure_latency(requests, Signal.LATENCY, _select_rows(requests, has_upstream=False))


@define_analyzer(LoggedRequests, Signal.CLIENT_LATENCY.domain)
def measure_upstream_latency(requests: LoggedRequests) -> Iterator[Measurement]:
    return _measure_latency(requests, Signal.CLIENT_LATENCY, _select_rows(requests, has_upstream=True))


@define_analyzer(LoggedRequests, Signal.TRAFFIC.domain)
def measure_request_rates(requests: LoggedRequests) -> Iterator[Measurement]:
    """Yield the rates of components and upstreams. That of a replica rises whenever another replica fails."""
    if requests.origin.is_sampled:
        return iter(())
    rows = [row for row, key in enumerate(requests.keys) if not key.replica]
    floor = FLOOR_REQUESTS_PER_BUCKET / requests.buckets.width
    return _measure_shifts(requests, Signal.TRAFFIC, rows, requests.request_rates, floor, "rate", "/s")


def _select_rows(requests: LoggedRequests, *, has_upstream: bool) -> list[int]:
    return [row for row, key in enumerate(requests.keys) if bool(key.upstream) == has_upstream]


def _measure_latency(requests: LoggedRequests, signal: Signal, rows: list[int]) -> Iterator[Measurement]:
    return _measure_shifts(requests, signal, rows, requests.mean_durations, FLOOR_MILLISECONDS, "mean duration", " ms")


def _measure_failures(requests: LoggedRequests, signal: Signal, rows: list[int]) -> Iterator[Measurement]:
    buckets, failure_counts, request_counts = requests.buckets, requests.failure_counts, requests.request_counts
    increases = find_rate_increases(failure_counts, request_counts, buckets.alert_index, bounded=True)
    for row in rows:
        anomaly_score = float(increases.anomaly_score[row])
        is_unexplained = anomaly_score < NOISE_THRESHOLD and failure_counts[row].any()
        if not (increases.trials_before[row] and increases.trials_after[row]):
            continue
        if is_unexplained and not _has_baseline(requests, row):
            continue
        measurement = _create_measurement(requests, row, signal, "5xx share", "%")
        measurement.anomaly_score, measurement.magnitude = anomaly_score, float(increases.magnitude[row])
        measurement.before, measurement.after = increases.get_percentages(row)
        measurement.onset = float(buckets.times[increases.onset[row]])
        measurement.series_reference = SeriesReference(buckets, failure_counts, row, denominators=request_counts)
        yield measurement


def _has_baseline(requests: LoggedRequests, row: int) -> bool:
    """Return whether `row` has requests before the alert. Otherwise a constant failure share may be the incident."""
    baseline_counts = requests.request_counts[row, : requests.buckets.alert_index or 0]
    return bool(np.count_nonzero(baseline_counts) >= MIN_BASELINE_BUCKET_COUNT)


def _measure_shifts(
    requests: LoggedRequests, signal: Signal, rows: list[int], values: FloatArray, floor: float, name: str, unit: str
) -> Iterator[Measurement]:
    """Yield the level shift of each of `rows` in `values`, the quantity `name`, which is negligible below `floor`."""
    rows = [row for row in rows if np.isfinite(values[row]).any()]
    if not rows:
        return
    buckets, ones = requests.buckets, np.ones(len(rows))
    batch = SeriesBatch(values[rows], floor * ones, ones, np.zeros(len(rows), np.intp), ones)
    shifts = find_level_shifts(batch, buckets, find_incident_period(batch, buckets))
    anomaly_scores = compute_anomaly_scores(shifts.significance, shifts.magnitude, get_half_score_factor(signal))
    for index in np.flatnonzero(shifts.is_evaluated).tolist():
        measurement = _create_measurement(requests, rows[index], signal, name, unit)
        measurement.anomaly_score = float(anomaly_scores[index])
        measurement.magnitude = max(0.0, float(shifts.magnitude[index]))
        measurement.before, measurement.after = float(shifts.before[index]), float(shifts.after[index])
        measurement.onset = float(buckets.times[shifts.onset[index]])
        measurement.series_reference = SeriesReference(buckets, values, rows[index])
        yield measurement


def _create_measurement(requests: LoggedRequests, row: int, signal: Signal, name: str, unit: str) -> Measurement:
    """Return a measurement of the quantity `name` for the key in `row`, without values."""
    component, upstream, replica = requests.keys[row]
    subject = f"the {name} of {'sampled' if requests.origin.is_sampled else 'logged'} requests"
    subject += (f" to {upstream}" if upstream else "") + (f" ({replica})" if replica else "")
    return Measurement(
        component,
        signal,
        0.0,
        requests.origin.source,
        f"component={component!r} access log: {subject}",
        subject,
        unit=unit,
        resolution=requests.buckets.width,
        window=requests.buckets.window,
        peer=upstream,
    )

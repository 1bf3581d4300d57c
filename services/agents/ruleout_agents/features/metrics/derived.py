"""Derive series from raw metrics: histogram means and tails, replica aggregates and failure ratios."""

from collections import defaultdict

import numpy as np

from ruleout.model.signals import Signal
from ruleout_agents.features.metrics.classification import classify_metric, parse_metric_name
from ruleout_agents.features.metrics.series import SeriesKey, SeriesMatrix
from ruleout_agents.model.arrays import FloatArray

TAIL_QUANTILE = 0.95
LAZILY_CREATED_SIGNALS = (Signal.ERRORS, Signal.UPSTREAM_ERROR, Signal.THROTTLING, Signal.PACKET_LOSS, Signal.DISK)
REJECTION_SIGNALS = (
    Signal.ALLOCATION_FAILURE,
    Signal.CONNECTION_FAILURE,
    Signal.CONNECTION_LIMIT,
    Signal.DNS_FAILURE,
    Signal.LOCKS,
    Signal.READ_ONLY,
)
"""Signals whose series in the catalog select one kind of error, and so begin with its first occurrence."""


def derive_series(series: SeriesMatrix) -> SeriesMatrix:
    for step in (_convert_histograms, _drop_unmeasured, _backfill_zeros, _convert_success_rates, _aggregate_replicas):
        series = step(series)
    return series


def _convert_histograms(series: SeriesMatrix) -> SeriesMatrix:
    """Replace histogram sums and buckets with a mean and a p95 series.

    A sum of durations grows with traffic, and a single bucket is not interpretable.
    """
    histogram_rows = [row for row, key in enumerate(series.keys) if "_sum" in key.metric or "_bucket" in key.metric]
    if not histogram_rows:
        return series
    rows = {key: row for row, key in enumerate(series.keys)}
    keep_mask, derived_rows = np.ones(len(rows), bool), {}
    buckets: dict[SeriesKey, dict[float, int]] = defaultdict(dict)
    for row in histogram_rows:
        key = series.keys[row]
        base_name, labels = parse_metric_name(key.metric)
        count_row = rows.get(key._replace(metric=key.metric.replace("_sum", "_count", 1)))
        if base_name.endswith("_sum") and count_row is not None:
            counts = np.where(series.values[count_row] > 0, series.values[count_row], np.nan)
            derived_rows[key._replace(metric=key.metric.replace("_sum", "_mean", 1))] = series.values[row] / counts
            keep_mask[row] = False
        elif base_name.endswith("_bucket") and (bound := _parse_float(labels.pop("le", ""))) is not None:
            label_text = ",".join(f'{label}="{value}"' for label, value in labels.items())
            metric = f"{base_name.removesuffix('_bucket')}_p95" + (f"{{{label_text}}}" if label_text else "")
            buckets[key._replace(metric=metric)][bound], keep_mask[row] = row, False
    for key, rows_by_bound in buckets.items():
        if len(bounds := sorted(rows_by_bound)) > 1:
            derived_rows[key] = _estimate_tail_quantile(
                np.array(bounds), _get_bucket_rates(series, [rows_by_bound[upper_bound] for upper_bound in bounds])
            )
    return series.filter_rows(keep_mask).append_rows(derived_rows)


def _get_bucket_rates(series: SeriesMatrix, rows: list[int]) -> FloatArray:
    """Return the values of `rows`. Among counters, a constant bucket was not detected as one, so its rate is 0."""
    counters = series.counters[rows]
    return series.values[rows] * (counters[:, None] if counters.any() else 1)


def _estimate_tail_quantile(bounds: FloatArray, counts: FloatArray) -> FloatArray:
    """Estimate `TAIL_QUANTILE` by linear interpolation within its bucket, as Prometheus does."""
    target_counts, columns = TAIL_QUANTILE * counts[-1], np.arange(counts.shape[1])
    bucket_indexes = (counts >= target_counts).argmax(0)
    lower_bounds = np.concatenate([[0], bounds[:-1]])
    widths = np.where(np.isfinite(bounds), bounds - lower_bounds, 0)
    lower_counts = np.where(bucket_indexes > 0, counts[bucket_indexes - 1, columns], 0)
    fraction = (target_counts - lower_counts) / np.maximum(counts[bucket_indexes, columns] - lower_counts, 1e-12)
    return np.where(target_counts > 0, lower_bounds[bucket_indexes] + fraction * widths[bucket_indexes], np.nan)


def _parse_float(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _drop_unmeasured(series: SeriesMatrix) -> SeriesMatrix:
    """Drop settings and placeholder zeros. Exporters write 0 for unmeasured values, so a latency of 0 is unknown."""
    classifications = [classify_metric(key.metric) for key in series.keys]
    is_latency = np.array(
        [classification.signal in (Signal.LATENCY, Signal.CLIENT_LATENCY) for classification in classifications], bool
    )
    series.values[is_latency[:, None] & (series.values == 0)] = np.nan
    must_be_positive = is_latency | np.array(
        [
            classification.is_success_rate or classification.signal is Signal.TRAFFIC
            for classification in classifications
        ],
        bool,
    )
    is_setting = np.array([classification.is_setting for classification in classifications], bool)
    return series.filter_rows(~is_setting & (~must_be_positive | (series.values > 0).any(1)))


def _backfill_zeros(series: SeriesMatrix) -> SeriesMatrix:
    """Fill leading gaps with 0 in series that exporters create on the first event, such as errors or disk writes."""
    values = series.values
    starts_late = np.isnan(values[:, :2]).all(1)
    existing_components = (
        {series.keys[row].component for row in np.flatnonzero(~starts_late)} if starts_late.any() else set()
    )
    for row in np.flatnonzero(starts_late):
        key, classification = series.keys[row], classify_metric(series.keys[row].metric)
        is_lazy = classification.signal in LAZILY_CREATED_SIGNALS or (
            classification.definition is not None and classification.signal in REJECTION_SIGNALS
        )
        is_event_series = is_lazy and not (classification.is_success_rate or classification.higher_is_better)
        if (
            is_event_series
            and key.component in existing_components
            and (key.instance is None or classification.signal is not Signal.DISK)
        ):
            values[row, : np.isfinite(values[row]).argmax()] = 0
    return series


def _convert_success_rates(series: SeriesMatrix) -> SeriesMatrix:
    """Convert success rates to failure percentages, which are unknown when there is no traffic.

    A decrease from 99.9% to 99% is a tenfold increase in failures.
    """
    classifications = [classify_metric(key.metric) for key in series.keys]
    success_rows = [row for row, classification in enumerate(classifications) if classification.is_success_rate]
    if not success_rows:
        return series
    values = series.values
    full_scales = np.where(np.fmax.reduce(values[success_rows], axis=1) > 1, 100.0, 1.0)
    values[success_rows] = 100 * (1 - values[success_rows] / full_scales[:, None])
    traffic_by_component: dict[str, FloatArray] = {}
    for row, classification in enumerate(classifications):
        if classification.signal is Signal.TRAFFIC:
            component = series.keys[row].component
            traffic_by_component[component] = np.fmax(traffic_by_component.get(component, values[row]), values[row])
    for row in success_rows:
        if (traffic := traffic_by_component.get(series.keys[row].component)) is not None:
            values[row, traffic == 0] = np.nan
    return series


def _aggregate_replicas(series: SeriesMatrix) -> SeriesMatrix:
    """Add a series per workload that aggregates its replicas, because a replacement pod has no baseline."""
    replica_rows: dict[SeriesKey, list[int]] = defaultdict(list)
    for row, key in enumerate(series.keys):
        if key.instance is not None:
            replica_rows[key._replace(instance=None)].append(row)
    existing_keys = set(series.keys)
    replicated_rows = {key: rows for key, rows in replica_rows.items() if len(rows) > 1 and key not in existing_keys}
    derived_rows = {}
    for key, rows in replicated_rows.items():
        block = series.values[rows]
        sample_counts = np.isfinite(block).sum(0)
        divisor = 1 if classify_metric(key.metric).signal is Signal.TRAFFIC else sample_counts
        derived_rows[key] = np.nansum(block, axis=0) / np.where(sample_counts > 0, divisor, np.nan)
    return (
        series.append_rows(derived_rows, series.counters[[rows[0] for rows in replicated_rows.values()]])
        if derived_rows
        else series
    )

"""Pivot the long metrics table to a matrix with one row per series, and convert counters to rates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ruleout.model.signals import Signal
from ruleout_agents.features.metrics.classification import classify_metric, parse_metric_name
from ruleout_agents.model.arrays import BoolArray, FloatArray, IntArray
from ruleout_agents.model.time_buckets import TimeBuckets, build_time_buckets, encode_dense_ids

GAUGE_SIGNALS = frozenset({Signal.MEMORY, Signal.DISK, Signal.CONNECTIONS, Signal.QUEUE, Signal.REPLICATION_LAG})
"""Gauges that can increase monotonically. For these signals, only the metric name identifies a counter."""
MIN_INFERRED_COUNTER_INCREASES = 8
MIN_INCREASES_PER_RESET = 4
MAX_RESET_FRACTION = 0.5
"""A counter was reset if it fell to at most this fraction. A smaller decrease is a dip, as in a sum over replicas."""
MAX_SAMPLE_VALUE = 1e100
STEP_SAMPLE_SIZE = 100_000
SMOOTHING_BUCKET_COUNT = 3


class SeriesKey(NamedTuple):
    component: str
    metric: str
    instance: str | None = None

    def format_label(self) -> str:
        return f"{self.component} ({self.instance})" if self.instance else self.component

    def format_query(self) -> str:
        instance = "" if self.instance is None else f" instance={self.instance!r}"
        return f"component={self.component!r} metric={self.metric!r}{instance}"


@dataclass(frozen=True)
class SeriesMatrix:
    keys: list[SeriesKey]
    values: FloatArray
    """NaN where a series has no sample. A counter's row holds its rate per second."""
    counters: BoolArray
    resets: dict[SeriesKey, list[float]]
    """The reset times of each counter that was reset."""
    buckets: TimeBuckets

    def filter_rows(self, mask: BoolArray) -> "SeriesMatrix":
        rows = np.flatnonzero(mask).tolist()
        return SeriesMatrix(
            [self.keys[row] for row in rows], self.values[mask], self.counters[mask], self.resets, self.buckets
        )

    def append_rows(self, rows: dict[SeriesKey, FloatArray], counters: BoolArray | None = None) -> "SeriesMatrix":
        flags = np.concatenate([self.counters, np.zeros(len(rows), bool) if counters is None else counters])
        return SeriesMatrix(
            [*self.keys, *rows], np.vstack([self.values, *rows.values()]), flags, self.resets, self.buckets
        )


def build_series_matrix(table: pl.DataFrame, alert_time: float | None) -> SeriesMatrix | None:
    """Return the series in `table` as a matrix, or None if it has no usable sample."""
    times, values = table["time"].to_physical().to_numpy() / 1e6, table["value"].to_numpy()
    is_usable = (np.abs(values) < MAX_SAMPLE_VALUE) & np.isfinite(times)
    if table["component"].has_nulls() or table["metric"].has_nulls():
        is_usable &= (table["component"].is_not_null() & table["metric"].is_not_null()).to_numpy()
    if not is_usable.all():
        table, times, values = table.filter(is_usable), times[is_usable], values[is_usable]
    if table.is_empty():
        return None
    keys, rows = _identify_series(table)
    rows, times, values = _sort_samples(rows, times, values)

    successor_indexes = np.flatnonzero((rows[1:] == rows[:-1]) & (times[1:] > times[:-1])) + 1
    sample = successor_indexes[:: len(successor_indexes) // STEP_SAMPLE_SIZE + 1]
    buckets = build_time_buckets(
        times, float(np.median(times[sample] - times[sample - 1])) if len(sample) else 1.0, alert_time
    )
    counters = _detect_counters(keys, rows, values, successor_indexes)
    if not counters.any():
        return SeriesMatrix(keys, buckets.compute_means(rows, len(keys), values), counters, {}, buckets)

    counter_indexes = successor_indexes[counters[rows[successor_indexes]]]
    deltas = values[counter_indexes] - values[counter_indexes - 1]
    is_dip = _detect_dips(values, counter_indexes)
    resets: dict[SeriesKey, list[float]] = {}
    for reset_index in counter_indexes[(deltas < 0) & ~is_dip]:
        resets.setdefault(keys[rows[reset_index]], []).append(float(times[reset_index]))
    rates, is_valid = values.copy(), ~counters[rows]
    increases = np.where(deltas < 0, values[counter_indexes], deltas)
    rates[counter_indexes] = increases / (times[counter_indexes] - times[counter_indexes - 1])
    is_valid[counter_indexes] = ~is_dip
    matrix = buckets.compute_means(rows, len(keys), rates, is_valid)
    matrix[counters] = _compute_smoothed_rates(matrix[counters])
    return SeriesMatrix(keys, matrix, counters, resets, buckets)


def _compute_smoothed_rates(rates: FloatArray) -> FloatArray:
    """Average each rate with the two preceding ones, for counters whose rate is zero between increments."""
    is_present = np.isfinite(rates)
    sums, counts = (np.cumsum(array, axis=1, dtype=float) for array in (np.where(is_present, rates, 0), is_present))
    for running_total in (sums, counts):
        running_total[:, SMOOTHING_BUCKET_COUNT:] -= running_total[:, :-SMOOTHING_BUCKET_COUNT].copy()
    is_sparse = (rates == 0).any(1, keepdims=True) & (rates.shape[1] >= 8 * SMOOTHING_BUCKET_COUNT)
    return np.where(is_present & is_sparse, np.maximum(sums, 0) / np.maximum(counts, 1), rates)


def _identify_series(table: pl.DataFrame) -> tuple[list[SeriesKey], IntArray]:
    """Return the distinct series keys in `table`, and the row index of each sample."""
    columns = ["component", "metric"] + (["instance"] if table["instance"].null_count() < table.height else [])
    rows = np.zeros(table.height, np.intp)
    for column in columns:
        codes, example_indexes = encode_dense_ids(_get_category_codes(table[column]))
        rows, example_indexes = encode_dense_ids(rows * len(example_indexes) + codes)
    parts = (table[column][example_indexes].to_list() for column in columns)
    return list(map(SeriesKey, *parts)), rows


def _get_category_codes(column: pl.Series) -> IntArray:
    codes = column.to_physical()
    return (codes.cast(pl.Int64).fill_null(-1) if codes.has_nulls() else codes).to_numpy().astype(np.intp) + 1


def _sort_samples(rows: IntArray, times: FloatArray, values: FloatArray) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return the samples grouped by series and ordered by time. Most files need no sorting."""
    is_same_series = rows[1:] == rows[:-1]
    if len(is_same_series) - is_same_series.sum() == rows.max() and (times[1:] > times[:-1])[is_same_series].all():
        return rows, times, values
    frame = pl.DataFrame({"rows": rows, "times": times, "values": values}).sort("rows", "times", "values")
    return frame["rows"].to_numpy(), frame["times"].to_numpy(), frame["values"].to_numpy()


def _detect_dips(values: FloatArray, successor_indexes: IntArray) -> BoolArray:
    """Return a mask of the `successor_indexes` whose value decreased, but too little to have restarted from zero."""
    current_values, previous_values = values[successor_indexes], values[successor_indexes - 1]
    is_dip: BoolArray = (current_values < previous_values) & (current_values > MAX_RESET_FRACTION * previous_values)
    return is_dip


def _has_counter_name(metric: str, names: set[str]) -> bool:
    """Return whether `metric` is named like a counter. A `_count` of connections or locks needs a `_sum` in `names`."""
    classification, name = classify_metric(metric), parse_metric_name(metric)[0]
    if name.endswith("_count") and classification.signal in (*GAUGE_SIGNALS, Signal.LOCKS):
        return f"{name.removesuffix('_count')}_sum" in names
    return classification.is_cumulative or classification.signal is Signal.RESTARTS


def _detect_counters(
    keys: list[SeriesKey], rows: IntArray, values: FloatArray, successor_indexes: IntArray
) -> BoolArray:
    """Return a mask of the counters: series that only increase, except for resets when the process restarts."""
    current_values, previous_values, sample_rows = (
        values[successor_indexes],
        values[successor_indexes - 1],
        rows[successor_indexes],
    )
    increase_counts = np.bincount(sample_rows[current_values > previous_values], minlength=len(keys))
    decrease_counts = np.bincount(sample_rows[current_values < previous_values], minlength=len(keys))
    step_counts = np.bincount(sample_rows, minlength=len(keys))
    classifications = [classify_metric(key.metric) for key in keys]
    metrics = {key.metric for key in keys}
    names = {parse_metric_name(metric)[0] for metric in metrics}
    counter_metrics = {metric for metric in metrics if _has_counter_name(metric, names)}
    has_counter_name = np.array([key.metric in counter_metrics for key in keys])
    is_gauge = np.array(
        [
            classification.signal in (*GAUGE_SIGNALS, Signal.LOCKS) or classification.definition is not None
            for classification in classifications
        ]
    )
    is_monotonic = (
        ~is_gauge
        & (decrease_counts == 0)
        & (increase_counts >= np.maximum(MIN_INFERRED_COUNTER_INCREASES, 0.9 * step_counts))
    )
    counters: BoolArray = (
        has_counter_name & (increase_counts > 0) & (increase_counts >= MIN_INCREASES_PER_RESET * decrease_counts)
    ) | is_monotonic
    return counters

"""Prometheus' algorithms for selectors, `rate` and `histogram_quantile`. NaN marks an absent sample."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]

LOOKBACK_INTERVAL_COUNT = 1.5
_EXTRAPOLATION_INTERVAL_COUNT = 1.1


def select_samples(times: FloatArray, values: FloatArray, grid: FloatArray) -> FloatArray:
    """Return the latest of each row of `values`, sampled at `times`, for each time in `grid`.

    A file has no staleness markers, so a series ends where its next sample is overdue.
    """
    indexes = np.searchsorted(times, grid, side="right") - 1
    ages = grid - times[indexes]
    interval = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
    # A range query's result has a sample at each step at which the series existed.
    is_aligned = np.count_nonzero(ages == 0) == len(times)
    max_age = interval / 2 if is_aligned else LOOKBACK_INTERVAL_COUNT * interval
    return np.where((indexes >= 0) & (ages <= max_age), values[:, indexes], np.nan)


def compute_rates(times: FloatArray, values: FloatArray, grid: FloatArray, range_seconds: float) -> FloatArray:
    """Return `rate` over `range_seconds` of each counter in `values`, sampled at `times`, for each time in `grid`."""
    first = np.searchsorted(times, grid - range_seconds, side="left")
    last = np.searchsorted(times, grid, side="right") - 1
    has_two_samples = last > first
    first = np.minimum(first, len(times) - 1)
    totals = values.copy()
    totals[:, 1:] += np.cumsum(np.where(np.diff(values) < 0, values[:, :-1], 0), axis=1)
    increases = totals[:, last] - totals[:, first]
    sampled_seconds = times[last] - times[first]
    interval = sampled_seconds / (last - first)

    # The increase is extrapolated to the edges of the range, but not to before the counter was 0.
    seconds_since_zero = np.where(increases > 0, sampled_seconds * values[:, first] / increases, np.inf)
    start_gap = np.minimum(times[first] - (grid - range_seconds), seconds_since_zero)
    end_gap = grid - times[last]
    covered_seconds = sampled_seconds
    for gap in (start_gap, end_gap):
        covered_seconds = covered_seconds + np.where(gap < _EXTRAPOLATION_INTERVAL_COUNT * interval, gap, interval / 2)
    return np.where(has_two_samples, increases * covered_seconds / sampled_seconds / range_seconds, np.nan)


def compute_quantile(quantile: float, bounds: FloatArray, counts: FloatArray) -> FloatArray:
    """Return `quantile` for each column of `counts`, whose rows are cumulative buckets with ascending `bounds`."""
    if len(bounds) < 2 or bounds[-1] != np.inf:
        return np.full(counts.shape[1], np.nan)
    is_present = np.isfinite(counts)
    counts = np.fmax.accumulate(counts, axis=0)
    ranks = quantile * counts[-1]
    indexes = (counts >= ranks).argmax(0)
    # Replicas may differ in their buckets, so the lower neighbor is the nearest bucket that is present.
    row_indexes = np.arange(len(bounds))[:, None]
    lower_indexes = np.where(is_present & (row_indexes < indexes), row_indexes, -1).max(0)
    columns = np.arange(counts.shape[1])
    lower_bounds = np.where(lower_indexes >= 0, bounds[lower_indexes], 0)
    lower_counts = np.where(lower_indexes >= 0, counts[lower_indexes, columns], 0)
    widths = np.where(np.isfinite(bounds[indexes]), bounds[indexes] - lower_bounds, 0)
    fractions = (ranks - lower_counts) / (counts[indexes, columns] - lower_counts)
    return np.where(is_present[-1] & (ranks > 0), lower_bounds + fractions * widths, np.nan)

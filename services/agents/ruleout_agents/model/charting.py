"""Downsample the series of a measurement to chart points."""

from typing import NamedTuple

import numpy as np

from ruleout_agents.model.arrays import FloatArray
from ruleout_agents.model.time_buckets import TimeBuckets

MAX_POINT_COUNT = 48
HISTORY_FACTOR, MIN_HISTORY_BUCKETS = 4, 24
"""The baseline is truncated to a multiple of the fault's duration, so that it does not dominate the chart."""


class SeriesReference(NamedTuple):
    """A reference to one row of a series matrix. No data is copied unless the measurement is charted."""

    buckets: TimeBuckets
    matrix: FloatArray
    row: int
    denominators: FloatArray | None = None
    """Trial counts, if `matrix` holds event counts. The series is then their ratio as a percentage."""
    scale: float = 1.0


def downsample_series(series: SeriesReference, onset: float | None) -> tuple[tuple[float, float], ...]:
    """Return (seconds since the first bucket, mean) for each group of buckets in `series` that has a value."""
    times = series.buckets.times
    onset_index = 0 if onset is None else int(times.searchsorted(onset))
    first_index = max(0, onset_index - max(MIN_HISTORY_BUCKETS, HISTORY_FACTOR * (len(times) - onset_index)))
    step = -(-(len(times) - first_index) // MAX_POINT_COUNT)
    # One edge is aligned with the onset, so that no point averages values from both sides of it.
    edges = np.arange(first_index + (onset_index - first_index) % step, len(times), step)
    values = series.matrix[series.row]
    is_finite = np.isfinite(values)
    weights, scale = (
        (is_finite * 1.0, series.scale) if series.denominators is None else (series.denominators[series.row], 100)
    )
    sums, counts = np.add.reduceat(np.where(is_finite, values, 0), edges), np.add.reduceat(weights, edges)
    return tuple(
        (round(time, 3), float(f"{scale * total / count:.4g}"))
        for time, total, count in zip((times[edges] - times[0]).tolist(), sums.tolist(), counts.tolist(), strict=True)
        if count
    )

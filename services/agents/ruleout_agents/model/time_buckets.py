"""Align the samples of many series on common time buckets, so that they can be analyzed as a matrix."""

from dataclasses import dataclass, replace

import numpy as np

from ruleout_agents.model.arrays import BoolArray, FloatArray, IntArray

MAX_BUCKET_COUNT = 256
POST_ALERT_BUCKET_COUNT = 32
EVENT_BUCKET_COUNT = 60
TARGET_HISTORY_SECONDS = 3600


@dataclass(frozen=True)
class TimeBuckets:
    """Time buckets of equal width. Buckets without any sample are omitted."""

    times: FloatArray
    """The time of each bucket's first sample."""
    width: float
    bucket_indexes: IntArray
    """The bucket of each sample; -1 for a sample older than the retained buckets."""
    alert_index: int | None
    """The first bucket after the alert, or the last bucket if the data ends before the alert."""

    def sum_by_row(
        self, rows: IntArray, row_count: int, weights: FloatArray | None = None, mask: BoolArray | None = None
    ) -> FloatArray:
        """Return the sample count, or the sum of `weights`, per row and bucket."""
        is_included = self.bucket_indexes >= 0 if mask is None else mask & (self.bucket_indexes >= 0)
        cells = (rows * len(self.times) + self.bucket_indexes)[is_included]
        totals = np.bincount(cells, None if weights is None else weights[is_included], row_count * len(self.times))
        return totals.reshape(row_count, len(self.times)).astype(np.float64, copy=False)

    def count_by_category(
        self, requested_ids: IntArray, category_ids: IntArray, mask: BoolArray | None = None
    ) -> FloatArray:
        """Return the sample count per bucket, with one row for each category in `requested_ids`."""
        distinct_ids, rows = np.unique(requested_ids, return_inverse=True)
        row_by_id = np.full(max(category_ids.max(), distinct_ids.max(initial=0)) + 1, -1)
        row_by_id[distinct_ids] = np.arange(len(distinct_ids))
        sample_rows = row_by_id[category_ids]
        return self.sum_by_row(
            sample_rows, len(distinct_ids), mask=sample_rows >= 0 if mask is None else mask & (sample_rows >= 0)
        )[rows]

    def compute_means(
        self, rows: IntArray, row_count: int, values: FloatArray, mask: BoolArray | None = None
    ) -> FloatArray:
        """Return the mean of `values` per row and bucket; NaN where there is no sample."""
        sample_counts = self.sum_by_row(rows, row_count, mask=mask)
        return self.sum_by_row(rows, row_count, values, mask) / np.where(sample_counts > 0, sample_counts, np.nan)

    def drop_samples(self) -> "TimeBuckets":
        """Return a copy without `bucket_indexes`, for features that are already aggregated."""
        return replace(self, bucket_indexes=np.empty(0, np.intp))

    @property
    def window(self) -> tuple[float, float]:
        return float(self.times[0]), float(self.times[-1] + self.width)


def build_time_buckets(times: FloatArray, step: float, alert_time: float | None) -> TimeBuckets:
    """Assign `times` to buckets. `step` is the minimum width: the sampling interval, or the span of a few events."""
    first_time, last_time = float(times.min()), float(times.max())
    if alert_time is None or alert_time <= first_time:
        alert_time, width = None, max(step, (last_time - first_time) / MAX_BUCKET_COUNT)
    else:
        post_alert_seconds = min(last_time - alert_time, alert_time - first_time)
        history_seconds = min(last_time - first_time, TARGET_HISTORY_SECONDS)
        width = max(
            step,
            post_alert_seconds / POST_ALERT_BUCKET_COUNT,
            history_seconds / (MAX_BUCKET_COUNT - POST_ALERT_BUCKET_COUNT),
        )
        width = max(width, (last_time - alert_time) / (MAX_BUCKET_COUNT / 2))
    # A width of whole steps, offset by half a step, prevents jitter from moving samples across bucket edges.
    width = step * float(np.ceil(width / step - 1e-9))
    bucket_indexes, used_buckets = encode_dense_ids(((times - first_time + step / 2) / width).astype(np.intp))
    if len(used_buckets) > MAX_BUCKET_COUNT:
        bucket_indexes = np.maximum(bucket_indexes - (len(used_buckets) - MAX_BUCKET_COUNT), -1)
    starts = np.full(min(len(used_buckets), MAX_BUCKET_COUNT) + 1, np.inf)
    np.minimum.at(starts, bucket_indexes, times)
    starts = starts[:-1]
    return TimeBuckets(
        starts,
        width,
        bucket_indexes,
        None if alert_time is None else _find_bucket_index(starts, alert_time - (width - step) / 2),
    )


def _find_bucket_index(starts: FloatArray, time: float) -> int:
    return min(int(np.searchsorted(starts, time)), len(starts) - 1)


def build_event_buckets(times: FloatArray, alert_time: float | None) -> TimeBuckets:
    """Assign span or log `times`, which have no sampling interval, to buckets. Outliers do not affect the width."""
    start_time, end_time = np.quantile(times, (0.002, 0.998))
    return build_time_buckets(times, max(float(end_time - start_time) / EVENT_BUCKET_COUNT, 1e-3), alert_time)


def encode_dense_ids(codes: IntArray) -> tuple[IntArray, IntArray]:
    """Map `codes` to consecutive ids from 0. Return the id of each code, and the index of one code per id."""
    if codes.max() > 4 * len(codes) + MAX_BUCKET_COUNT**2:
        _, example_indexes, dense_ids = np.unique(codes, return_index=True, return_inverse=True)
        return dense_ids, example_indexes
    dense_ids = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
    example_indexes = np.empty(dense_ids.max() + 1, np.intp)
    example_indexes[dense_ids] = np.arange(len(codes))
    return dense_ids, example_indexes

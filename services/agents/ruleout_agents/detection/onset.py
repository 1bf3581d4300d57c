"""Estimate the start and end of the incident from the data, because alerts fire late."""

from dataclasses import dataclass

import numpy as np

from ruleout_agents.model.arrays import FloatArray, IntArray
from ruleout_agents.model.time_buckets import TimeBuckets, encode_dense_ids

MIN_BASELINE_BUCKETS = 3
MIN_SPREAD = 0.03
"""The minimum spread assumed for a series, as a fraction of its level."""
MIN_Z_SCORE = 2.0
VOTING_FAMILY_COUNT = 6
"""The onset is chosen by this many series families with the most significant change."""
MIN_START_VOTE_RATIO = 1.06
"""The onset is the alert time, unless an earlier bucket's votes are higher by this factor."""
MIN_END_VOTE_RATIO = 1.15
"""The incident lasts to the end of the data, unless an earlier end's votes are higher by this factor."""
MIN_INCIDENT_BUCKETS, MIN_INCIDENT_SECONDS = 4, 120
MIN_EARLY_ONSET_Z_SCORE = 6.0
"""An onset long before the incident start needs this z-score, and twice the series' z-score at that start."""


@dataclass(frozen=True)
class SeriesBatch:
    """Series that are analyzed together, one per row."""

    values: FloatArray
    floors: FloatArray
    """Per series, the level below which values are negligible."""
    adverse_directions: FloatArray
    """1 if an increase is adverse, -1 if a decrease is, 0 if both are."""
    families: IntArray
    """Series that measure the same quantity on different components share an id. Ids are consecutive from 0."""
    weights: FloatArray
    """From 0 to 1: lower for a series that is based on few requests or is a weak health indicator."""

    def select_rows(self, rows: IntArray) -> "SeriesBatch":
        families, _ = encode_dense_ids(self.families[rows])
        return SeriesBatch(
            self.values[rows], self.floors[rows], self.adverse_directions[rows], families, self.weights[rows]
        )

    def compute_levels(self) -> FloatArray:
        """Return `values` on a logarithmic scale, on which those below their floor are near 0."""
        levels: FloatArray = np.sign(self.values) * np.log1p(np.abs(self.values) / self.floors[:, None])
        return levels


@dataclass(frozen=True)
class IncidentPeriod:
    start: int
    end: int
    series_starts: IntArray
    """The start per series. A cause precedes its effects, so its first anomalous samples are not baseline."""

    @property
    def event_start(self) -> int:
        """The first bucket in which a rare event, such as a restart, counts. It may slightly precede the symptoms."""
        return max(1, self.start - max(2, self.start // 5))

    def select_rows(self, rows: IntArray) -> "IncidentPeriod":
        return IncidentPeriod(self.start, self.end, self.series_starts[rows])


def find_incident_period(batch: SeriesBatch, buckets: TimeBuckets) -> IncidentPeriod:
    levels, alert_index = batch.compute_levels(), buckets.alert_index
    statistics = _PrefixStatistics(levels, batch.families)
    bucket_count = levels.shape[1]
    adverse_scores = _compute_adverse_scores(statistics.compute_suffix_contrast(), batch)
    votes = _compute_votes(adverse_scores, batch.families)
    latest_start = bucket_count - 1 if alert_index is None else alert_index
    earliest_start = min(latest_start, max(MIN_BASELINE_BUCKETS, latest_start // 5))
    start = earliest_start + int(votes[earliest_start : latest_start + 1].argmax())
    if alert_index is not None and votes[start] <= MIN_START_VOTE_RATIO * votes[alert_index]:
        start = alert_index

    end = bucket_count
    earliest_end = max(start + max(MIN_INCIDENT_BUCKETS, round(MIN_INCIDENT_SECONDS / buckets.width)), latest_start + 1)
    if earliest_end < bucket_count:
        votes = _compute_votes(
            _compute_adverse_scores(statistics.compute_interval_contrast(start), batch), batch.families
        )
        best_end = earliest_end + int(votes[earliest_end - 1 :].argmax())
        end = best_end if votes[best_end - 1] > MIN_END_VOTE_RATIO * votes[-1] else bucket_count

    series_starts, start_scores = np.full(len(levels), start), adverse_scores[:, start]
    for lookback, min_scores in (
        (max(1, start // 8), np.maximum(1.1 * start_scores, MIN_Z_SCORE)),
        (start // 2, np.maximum(2 * start_scores, MIN_EARLY_ONSET_Z_SCORE)),
    ):
        first_index = max(0, start - lookback)
        early_scores = adverse_scores[:, first_index : start + 1]
        series_starts = np.where(early_scores.max(1) > min_scores, first_index + early_scores.argmax(1), series_starts)
    return IncidentPeriod(start, end, series_starts)


def find_series_onsets(
    levels: FloatArray, baselines: FloatArray, magnitudes: FloatArray, spread: FloatArray
) -> IntArray:
    """Return, per series, the bucket from which it mostly deviates from its baseline."""
    margins = np.minimum(np.abs(magnitudes) / 2, 4 * spread)
    signs = np.nan_to_num(np.sign((levels - baselines[:, None]) * np.sign(magnitudes)[:, None] - margins[:, None]))
    onsets: IntArray = levels.shape[1] - 1 - np.cumsum(signs[:, ::-1], axis=1).argmax(1)
    return onsets


class _PrefixStatistics:
    """For each series and bucket, the mean and spread of all preceding buckets."""

    def __init__(self, levels: FloatArray, families: IntArray) -> None:
        is_present = np.isfinite(levels)
        filled_levels = np.where(is_present, levels, 0)
        self._counts, self._sums = np.cumsum(is_present, axis=1, dtype=float), np.cumsum(filled_levels, axis=1)
        self._prefix_counts, self._prefix_sums = self._counts - is_present, self._sums - filled_levels
        divisors, squares = np.maximum(self._prefix_counts, 1), filled_levels**2
        self._means = self._prefix_sums / divisors
        variances = np.maximum((np.cumsum(squares, axis=1) - squares) / divisors - self._means**2, 0)
        family_variances = _reduce_by_family(np.add, variances, families) / np.bincount(families)[:, None]
        variances = np.maximum(variances, family_variances[families] / 2)
        scales = (np.sqrt(variances) + 2 * MIN_SPREAD) * (1 + 6 / divisors)
        self._scales = np.where(self._prefix_counts >= MIN_BASELINE_BUCKETS, scales, np.inf)

    def compute_suffix_contrast(self) -> FloatArray:
        counts, sums = self._counts[:, -1:] - self._prefix_counts, self._sums[:, -1:] - self._prefix_sums
        return _compute_contrast(sums, counts, self._means, self._scales)

    def compute_interval_contrast(self, start: int) -> FloatArray:
        """Return the contrast of the interval from `start` to each bucket, downweighting short ones (spikes)."""
        start_slice = slice(start, start + 1)
        counts, sums = (
            np.maximum(self._counts - self._prefix_counts[:, start_slice], 0),
            self._sums - self._prefix_sums[:, start_slice],
        )
        duration_weights: FloatArray = (counts / np.maximum(counts[:, -1:], 1)) ** 0.25
        return (
            _compute_contrast(sums, counts, self._means[:, start_slice], self._scales[:, start_slice])
            * duration_weights
        )


def _compute_contrast(sums: FloatArray, counts: FloatArray, means: FloatArray, scales: FloatArray) -> FloatArray:
    contrast: FloatArray = (sums / np.maximum(counts, 1) - means) / scales * np.sqrt(np.minimum(counts, 4) / 4)
    return contrast


def _reduce_by_family(reduce: np.ufunc, values: FloatArray, families: IntArray) -> FloatArray:
    """Apply `reduce` to the rows of each family in `values`. Ids in `families` must be consecutive from 0."""
    sizes = np.bincount(families)
    reduced: FloatArray = reduce.reduceat(values[np.argsort(families, kind="stable")], np.cumsum(sizes) - sizes)
    return reduced


def _compute_adverse_scores(contrast: FloatArray, batch: SeriesBatch) -> FloatArray:
    is_two_sided = batch.adverse_directions == 0
    adverse_scores = contrast * (batch.adverse_directions * batch.weights**2)[:, None]
    adverse_scores[is_two_sided] = np.abs(contrast[is_two_sided]) * (batch.weights[is_two_sided] ** 2)[:, None]
    return np.maximum(adverse_scores, 0)


def _compute_votes(adverse_scores: FloatArray, families: IntArray) -> FloatArray:
    top_scores = np.sort(_reduce_by_family(np.maximum, adverse_scores, families), axis=0)[-VOTING_FAMILY_COUNT:]
    # The concave transform lets many agreeing families outweigh one extreme family.
    votes: FloatArray = np.sqrt(np.log1p(top_scores**2 / MIN_Z_SCORE**2) + 1).sum(0) - len(top_scores)
    return votes.round(9)

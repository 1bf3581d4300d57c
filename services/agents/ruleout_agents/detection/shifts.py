"""Measure the level shift of each series relative to its baseline.

Series are compared on a logarithmic scale, so that a change counts by its factor and units do not matter.
"""

from dataclasses import dataclass

import numpy as np

from ruleout.model.signals import Signal
from ruleout_agents.detection.onset import (
    MIN_BASELINE_BUCKETS,
    MIN_SPREAD,
    MIN_Z_SCORE,
    IncidentPeriod,
    SeriesBatch,
    find_series_onsets,
)
from ruleout_agents.detection.quantiles import SortedRows, compute_group_quantile
from ruleout_agents.model.arrays import BoolArray, FloatArray, IntArray
from ruleout_agents.model.time_buckets import TimeBuckets

SUSTAINED_QUANTILE = 0.6
"""The quantile that defines the level after the onset. It ignores a spike but detects an intermittent fault."""
MAX_Z_SCORE = 10.0
FAMILY_SPREAD_QUANTILE = 0.85
"""The spread of a series has a lower bound derived from this quantile of its family's deviations."""
MIN_SEPARATION_BUCKETS, SEPARATION_SIGNIFICANCE = 12, 0.85
MIN_SPLIT_BUCKETS = 5
MIN_POST_ALERT_RATIO = 2
"""An increase since the alert replaces the change since the onset if it is larger by this factor."""
MIN_SEGMENT_COUNT = 4
FAMILY_PRIOR_SEGMENT_COUNT = 7
"""The family's spread is downweighted once the baseline is this many times as long as the incident."""
HALF_SCORE_FACTORS = {Signal.MEMORY: 1.5, Signal.TRAFFIC: 1.6, Signal.AVAILABILITY: 1.3, Signal.LATENCY: 1.8}
DEFAULT_HALF_SCORE_FACTOR = 2.0


@dataclass(frozen=True)
class LevelShifts:
    """One value per series. `before` and `after` are in the series' own unit."""

    before: FloatArray
    after: FloatArray
    magnitude: FloatArray
    """The logarithm of the factor of change; negative for a decrease."""
    significance: FloatArray
    """From 0 (within normal variation) to 1."""
    onset: IntArray
    is_evaluated: BoolArray
    """False if a series lacks samples before or after the onset."""
    sample_counts: IntArray
    """The number of incident buckets in which the series has a sample."""


def find_level_shifts(batch: SeriesBatch, buckets: TimeBuckets, period: IncidentPeriod) -> LevelShifts:
    floors, levels = batch.floors, batch.compute_levels()
    history = np.where(np.arange(period.start) < period.series_starts[:, None], levels[:, : period.start], np.nan)
    baseline, incident = SortedRows(history), SortedRows(levels[:, period.start : period.end])

    baseline_level = baseline.compute_quantile(0.5)
    high, low = incident.compute_quantile(SUSTAINED_QUANTILE), incident.compute_quantile(1 - SUSTAINED_QUANTILE)
    if period.end - period.start >= MIN_SPLIT_BUCKETS:
        # The onset may come from another series, and must not dilute a change that began slightly later.
        second_half = SortedRows(levels[:, (period.start + period.end) // 2 : period.end])
        has_enough_samples = second_half.counts >= np.maximum(MIN_SPLIT_BUCKETS / 2, incident.counts / 2)
        high = np.where(has_enough_samples, np.maximum(high, second_half.compute_quantile(0.5)), high)
    counts = incident.counts
    if buckets.alert_index is not None and buckets.alert_index > (period.start + period.end) // 2:
        # The onset may be so early that the change that triggered the alert covers little of the period.
        post_alert = SortedRows(levels[:, buckets.alert_index - 1 : period.end])
        peak = post_alert.compute_quantile(0.5)
        is_recent_shift = (post_alert.counts >= MIN_BASELINE_BUCKETS) & (
            peak - baseline_level > MIN_POST_ALERT_RATIO * np.maximum(high - baseline_level, baseline_level - low)
        )
        high, counts = np.where(is_recent_shift, peak, high), np.where(is_recent_shift, post_alert.counts, counts)
    is_increase = high - baseline_level >= baseline_level - low
    level = np.where(is_increase, high, low)
    magnitude = level - baseline_level

    # Sample spread dominates if few samples follow the onset; segment spread dominates if many do.
    tail_spread = (
        np.where(
            is_increase,
            baseline.compute_quantile(0.95) - baseline_level,
            baseline_level - baseline.compute_quantile(0.05),
        )
        / 1.64
    )
    sample_spread = np.maximum(tail_spread, (baseline.compute_quantile(0.75) - baseline.compute_quantile(0.25)) / 1.35)
    sample_spread *= (3 / np.clip(counts, 1, 24)) ** 0.4
    max_deviation = _compute_max_baseline_deviation(history, baseline_level, period.end - period.start)
    family_spread = compute_group_quantile(
        max_deviation, batch.families, FAMILY_SPREAD_QUANTILE, baseline.counts >= MIN_BASELINE_BUCKETS
    )
    family_spread *= min(1, FAMILY_PRIOR_SEGMENT_COUNT * (period.end - period.start) / max(period.start, 1))
    spread = np.maximum.reduce(
        [sample_spread, max_deviation / 2, family_spread / 2.5, np.full_like(baseline_level, MIN_SPREAD)]
    )

    z_scores = np.abs(magnitude) / spread / (1 + 3 / np.maximum(baseline.counts, 1))
    is_evaluated = (baseline.counts >= MIN_BASELINE_BUCKETS) & (incident.counts > 0)
    significance = np.log(np.maximum(z_scores, MIN_Z_SCORE) / MIN_Z_SCORE) / np.log(MAX_Z_SCORE / MIN_Z_SCORE)
    # Even a noisy series has shifted if, over many samples, the two distributions barely overlap.
    is_separated = incident.compute_quantile(0.25) - baseline.compute_quantile(0.9) > magnitude / 4
    is_sustained = np.minimum(baseline.counts, incident.counts) >= MIN_SEPARATION_BUCKETS
    significance = np.maximum(
        significance,
        SEPARATION_SIGNIFICANCE * (is_increase & is_separated & is_sustained & (magnitude > 4 * MIN_SPREAD)),
    )
    return LevelShifts(
        np.sign(baseline_level) * np.expm1(np.abs(baseline_level)) * floors,
        np.sign(level) * np.expm1(np.abs(level)) * floors,
        np.where(is_evaluated, magnitude, 0),
        np.where(is_evaluated, significance.clip(0, 1) * batch.weights, 0),
        find_series_onsets(levels[:, : period.end], baseline_level, magnitude, spread),
        is_evaluated,
        incident.counts,
    )


def _compute_max_baseline_deviation(
    history: FloatArray, baseline_level: FloatArray, incident_bucket_count: int
) -> FloatArray:
    """Return each series' largest baseline deviation over a segment as long as the incident."""
    segment_length = max(1, min(incident_bucket_count, history.shape[1] // MIN_SEGMENT_COUNT))
    segment_count = history.shape[1] // segment_length
    if segment_count == 0:
        return np.zeros(len(history))
    segments = SortedRows(history[:, -segment_count * segment_length :].reshape(-1, segment_length))
    distances = np.abs(
        segments.compute_quantile(SUSTAINED_QUANTILE).reshape(-1, segment_count) - baseline_level[:, None]
    )
    max_distances: FloatArray = np.where(
        segments.counts.reshape(-1, segment_count) > segment_length // 2, distances, 0
    ).max(1)
    return max_distances


def compute_anomaly_scores(
    significance: FloatArray, magnitude: FloatArray, half_score_factor: FloatArray | float
) -> FloatArray:
    """Combine `significance` and `magnitude` into scores from 0 to 1.

    A fully significant change by `half_score_factor` scores 0.5.
    """
    return significance * (1 - 0.5 ** (np.maximum(magnitude, 0) / np.log(half_score_factor)))


def get_half_score_factor(signal: Signal) -> float:
    return HALF_SCORE_FACTORS.get(signal, DEFAULT_HALF_SCORE_FACTOR)

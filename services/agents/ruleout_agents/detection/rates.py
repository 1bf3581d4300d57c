"""Detect increases in event rates: failures, log patterns and path deviations."""

from dataclasses import dataclass

import numpy as np

from ruleout_agents.model.arrays import FloatArray, IntArray

MIN_BASELINE_FRACTION = 0.25
"""The baseline must contain this fraction of all trials."""
SEARCH_PENALTY = 1.5
"""Log-likelihood penalty, in nats, on an onset other than the alert time. It corrects for multiple testing."""
MIN_LOG_LIKELIHOOD_RATIO, MAX_LOG_LIKELIHOOD_RATIO = 2.5, 16.0
"""The log-likelihood ratios that map to significance 0 and 1."""
HALF_SCORE_FACTOR = 3.0
BASELINE_SEGMENT_COUNT = 3


@dataclass(frozen=True)
class RateIncreases:
    """One value per event type."""

    events_before: FloatArray
    events_after: FloatArray
    trials_before: FloatArray
    trials_after: FloatArray
    magnitude: FloatArray
    anomaly_score: FloatArray
    onset: IntArray

    def get_percentages(self, row: int) -> tuple[float, float]:
        """Return the events per 100 trials in `row`, before and after the onset."""
        before = self.events_before[row] / max(self.trials_before[row], 1)
        return 100 * float(before), 100 * float(self.events_after[row] / max(self.trials_after[row], 1))


def find_rate_increases(
    events: FloatArray, trials: FloatArray, alert_index: int | None, *, bounded: bool
) -> RateIncreases:
    """Find the most likely rate increase in each row of `events`.

    If `bounded`, a trial yields at most one event, as a request fails at most once. Otherwise `trials` is exposure
    time.
    """
    prefix_events, prefix_trials = np.cumsum(events, axis=1) - events, np.cumsum(trials, axis=1) - trials
    total_events, total_trials = events.sum(1, keepdims=True), trials.sum(1, keepdims=True)
    suffix_events, suffix_trials = total_events - prefix_events, total_trials - prefix_trials
    gain = (
        _compute_log_likelihood(prefix_events, prefix_trials, bounded)
        + _compute_log_likelihood(suffix_events, suffix_trials, bounded)
        - _compute_log_likelihood(total_events, total_trials, bounded)
    )
    has_baseline = prefix_trials >= MIN_BASELINE_FRACTION * total_trials
    if alert_index is not None:
        has_baseline |= (prefix_trials >= prefix_trials[:, alert_index, None] / 2) & (prefix_trials > 0)
    gain = (
        np.where(has_baseline & (suffix_events * prefix_trials > prefix_events * suffix_trials), gain, 0)
        - SEARCH_PENALTY
    )
    if alert_index is not None:
        gain[:, alert_index] += SEARCH_PENALTY
    split = np.where(
        gain.max(1) > 0, gain.round(9).argmax(1), events.shape[1] // 2 if alert_index is None else alert_index
    )

    split_cells = np.arange(len(events)), split
    dispersion = _estimate_overdispersion(prefix_events, prefix_trials, split, bounded)
    significance = (
        np.log(np.maximum(gain[split_cells] / dispersion, MIN_LOG_LIKELIHOOD_RATIO) / MIN_LOG_LIKELIHOOD_RATIO)
        / np.log(MAX_LOG_LIKELIHOOD_RATIO / MIN_LOG_LIKELIHOOD_RATIO)
    ).clip(0, 1)
    magnitude = np.maximum(
        _compute_log_rate(suffix_events[split_cells], suffix_trials[split_cells], bounded)
        - _compute_log_rate(prefix_events[split_cells], prefix_trials[split_cells], bounded),
        0,
    )
    first_event = ((events > 0) & (np.arange(events.shape[1]) >= split[:, None])).argmax(1)
    anomaly_score = significance * (1 - 0.5 ** (magnitude / np.log(HALF_SCORE_FACTOR)))
    return RateIncreases(
        prefix_events[split_cells],
        suffix_events[split_cells],
        prefix_trials[split_cells],
        suffix_trials[split_cells],
        magnitude,
        anomaly_score,
        first_event,
    )


def _estimate_overdispersion(
    prefix_events: FloatArray, prefix_trials: FloatArray, split: IntArray, bounded: bool
) -> FloatArray:
    """Return the baseline's variance relative to that of a constant rate, at least 1. Real events are bursty."""
    edges = (
        np.arange(len(split))[:, None],
        split[:, None] * np.arange(BASELINE_SEGMENT_COUNT + 1) // BASELINE_SEGMENT_COUNT,
    )
    events, trials = np.diff(prefix_events[edges]), np.diff(prefix_trials[edges])
    gain = _compute_log_likelihood(events, trials, bounded).sum(1) - _compute_log_likelihood(
        events.sum(1), trials.sum(1), bounded
    )
    dispersion: FloatArray = np.maximum(2 * gain / (BASELINE_SEGMENT_COUNT - 1), 1)
    return dispersion


def _compute_log_rate(events: FloatArray, trials: FloatArray, bounded: bool) -> FloatArray:
    """Return the log rate, or the log odds if `bounded`, so that changes near 0% and 100% are symmetric."""
    return np.log(events + 0.25) - np.log((trials - events if bounded else trials) + 0.25)


def _compute_log_likelihood(events: FloatArray, trials: FloatArray, bounded: bool) -> FloatArray:
    """Return the maximum log-likelihood of the counts: binomial if `bounded`, else Poisson."""

    def compute_term(count: FloatArray) -> FloatArray:
        return count * np.log(np.maximum(count, 1e-12) / np.maximum(trials, 1e-12))

    return compute_term(events) + compute_term(trials - events) if bounded else compute_term(events)

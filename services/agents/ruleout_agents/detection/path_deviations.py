"""Detect changes in the step sequence of requests. A code fault may affect no metric."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ruleout.model.signals import Signal
from ruleout_agents.detection.rates import find_rate_increases
from ruleout_agents.model.arrays import BoolArray, FloatArray, IntArray
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.model.time_buckets import TimeBuckets, encode_dense_ids

NO_STEP = -1
"""Sentinel for a missing previous or next step."""
MIN_REQUEST_COUNT = 4
MAX_TRANSITION_COUNT = 20_000
MAX_RARE_FRACTION = 0.05
MIN_COMMON_FRACTION = 0.2
MISSING_STEP_WEIGHT, FREQUENCY_SHIFT_WEIGHT = 0.85, 0.35
"""Score weights relative to a deviation in which requests newly end early or fail."""
MAX_DEVIATION_COUNT = 24
MIN_PRECEDED_FRACTION = 0.6


@dataclass(frozen=True)
class PathDeviation:
    state: int
    previous_step: int
    next_step: int
    is_decrease: bool
    """True if requests stopped taking this transition, False if they started to."""
    before: float
    after: float
    """Percentage of the requests that reached `state`."""
    magnitude: float
    anomaly_score: float
    onset: int

    def to_measurement(
        self, buckets: TimeBuckets, component: str, source: str, query: str, subject: str
    ) -> Measurement:
        return Measurement(
            component,
            Signal.PATH_CHANGE,
            self.anomaly_score,
            source,
            query,
            subject,
            self.before,
            self.after,
            unit="%",
            magnitude=self.magnitude,
            onset=float(buckets.times[self.onset]),
            resolution=buckets.width,
            window=buckets.window,
        )


@dataclass(frozen=True)
class Transitions:
    """One entry per step of a request, from a state to the next step. Each is a sample of `buckets`."""

    states: IntArray
    previous_steps: IntArray
    """The step just completed, or `NO_STEP` before the first."""
    next_steps: IntArray
    requests: IntArray
    times: FloatArray
    is_error: BoolArray
    """Whether the next step is an error."""
    buckets: TimeBuckets


def find_path_deviations(transitions: Transitions) -> list[PathDeviation]:
    """Return the deviations that occur first in their requests. Later ones are consequences."""
    deviations = sorted(
        _detect_deviations(transitions),
        key=lambda deviation: (-deviation.anomaly_score, deviation.state, deviation.next_step),
    )[:MAX_DEVIATION_COUNT]
    deviation_times = [_get_deviation_times(transitions, deviation) for deviation in deviations]

    def is_consequence(later: int, earlier: int) -> bool:
        if deviations[later].previous_step == deviations[earlier].previous_step != NO_STEP:
            return False  # Both follow the same step, so each implicates it.
        preceded_count = sum(
            deviation_times[earlier].get(request, math.inf) < time for request, time in deviation_times[later].items()
        )
        return (
            preceded_count > MIN_PRECEDED_FRACTION * len(deviation_times[later])
            and deviations[earlier].anomaly_score >= deviations[later].anomaly_score / 2
        )

    rows = range(len(deviations))
    return [deviations[row] for row in rows if not any(is_consequence(row, other_row) for other_row in rows)]


def _get_deviation_times(transitions: Transitions, deviation: PathDeviation) -> dict[int, float]:
    """Return the time of `deviation` in each request that it affects."""
    state_rows = np.flatnonzero(
        (transitions.states == deviation.state) & (transitions.buckets.bucket_indexes >= deviation.onset)
    )
    is_taken = transitions.next_steps[state_rows] == deviation.next_step
    rows = (
        state_rows[~np.isin(transitions.requests[state_rows], transitions.requests[state_rows[is_taken]])]
        if deviation.is_decrease
        else state_rows[is_taken]
    )
    rows = rows[np.argsort(-transitions.times[rows], kind="stable")]
    return dict(zip(transitions.requests[rows].tolist(), transitions.times[rows].tolist(), strict=True))


def _detect_deviations(transitions: Transitions) -> Iterator[PathDeviation]:
    buckets, next_steps = transitions.buckets, transitions.next_steps
    state_ids, _ = encode_dense_ids(transitions.states)
    transition_ids, example_indexes = encode_dense_ids(state_ids * (next_steps.max() + 2) + next_steps + 1)
    is_first_transition, is_first_visit = (
        _mark_first_per_request(ids, transitions.requests) for ids in (transition_ids, state_ids)
    )
    transition_counts, visit_counts = (
        np.bincount(transition_ids[is_first_transition]),
        np.bincount(state_ids[is_first_visit]),
    )
    branches = np.flatnonzero(
        (transition_counts >= MIN_REQUEST_COUNT) & (transition_counts < visit_counts[state_ids[example_indexes]])
    )
    branches = branches[np.argsort(-transition_counts[branches], kind="stable")[:MAX_TRANSITION_COUNT]]
    if not len(branches):
        return
    samples = example_indexes[branches]
    event_counts = buckets.count_by_category(branches, transition_ids, is_first_transition)
    trial_counts = np.maximum(buckets.count_by_category(state_ids[samples], state_ids, is_first_visit), event_counts)
    is_harmful = transitions.is_error[samples] | (next_steps[samples] == NO_STEP)

    for is_decrease, events in ((False, event_counts), (True, trial_counts - event_counts)):
        increases = find_rate_increases(events, trial_counts, buckets.alert_index, bounded=True)
        for row in np.flatnonzero(increases.anomaly_score > 0).tolist():
            before, after = (
                100 - percentage if is_decrease else percentage for percentage in increases.get_percentages(row)
            )
            if weight := _get_deviation_weight(is_decrease, bool(is_harmful[row]), before / 100, after / 100):
                state, previous_step, next_step = (
                    int(steps[samples[row]]) for steps in (transitions.states, transitions.previous_steps, next_steps)
                )
                magnitude, anomaly_score = float(increases.magnitude[row]), float(increases.anomaly_score[row] * weight)
                yield PathDeviation(
                    state,
                    previous_step,
                    next_step,
                    is_decrease,
                    before,
                    after,
                    magnitude,
                    anomaly_score,
                    int(increases.onset[row]),
                )


def _get_deviation_weight(is_decrease: bool, is_harmful: bool, before: float, after: float) -> float:
    """Return the score weight of a deviation, or 0 to ignore it.

    The request mix varies constantly, and a failure that disappears is not a fault.
    """
    if is_decrease:
        return (
            MISSING_STEP_WEIGHT
            if not is_harmful and before >= MIN_COMMON_FRACTION and after <= MAX_RARE_FRACTION * before
            else 0
        )
    if is_harmful:
        return 1 if before <= MAX_RARE_FRACTION or after >= 1 - MAX_RARE_FRACTION else FREQUENCY_SHIFT_WEIGHT
    return FREQUENCY_SHIFT_WEIGHT if before <= MAX_RARE_FRACTION else 0


def _mark_first_per_request(category_ids: IntArray, requests: IntArray) -> BoolArray:
    """Mark the first occurrence of each category per request, so that a loop counts once."""
    is_first = np.zeros(len(category_ids), bool)
    is_first[np.unique(requests * (category_ids.max() + 1) + category_ids, return_index=True)[1]] = True
    return is_first

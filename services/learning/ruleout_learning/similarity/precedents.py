"""Compute per-component priors from similar past incidents, before any check runs.

Lessons correct the cases in which the evidence was misleading: the components that evidence alone suspected are
compared with the confirmed causes. Where they agree the priors barely change, so a history of other faults cannot mask
a new one.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ruleout.model.lesson import MIN_PRECEDENT_FRACTION, SIGNATURE_DETAIL_SEPARATOR, Lesson, Precedent, Signature
from ruleout.model.mechanisms import MechanismId

SMOOTHING_COUNT = 0.03
"""Added to the counts, so that weak matches have no effect."""
FULL_PENALTY_LOG_RATIO = 4.0
"""Log ratio of predicted to actual weight at which a component gets the full false-positive score."""
MIN_REPEAT_SIMILARITY = 0.5
"""Similarity above which an incident starts to count as a repeat."""
MIN_TEST_SIMILARITY = 0.25
"""Similarity from which the cause of the closest incident is tested, regardless of its fraction."""
NEW_CAUSE_PSEUDO_COUNT = 0.5
NEW_MISS_PSEUDO_COUNT = 0.05
MAX_UNDETECTED_FRACTION = 0.5
"""Caps causes that the evidence missed, so that history alone never makes one more likely than not."""
MIN_FRACTION = 0.02
FEEDBACK_ERROR_ODDS = 0.05
"""Odds that a user who corrects a suspect with probability 0.5 is wrong."""
CONFIRMATION_ODDS_FACTOR = 0.2
MAX_PROBABILITY = 0.98

CauseFractions = dict[str, dict[MechanismId, float]]
"""Fractions by component and mechanism."""
CorrectionWeights = dict[str, dict[str, float]]
"""Weights by confirmed cause, then by suspected component."""


class LessonMatch(NamedTuple):
    lesson: Lesson
    similarity: float
    decay: float


def compute_precedents(
    matches: Sequence[LessonMatch],
    signature: Signature,
    compute_noise: Callable[[str, Signature], float],
    true_alert_fraction: float,
) -> tuple[Precedent, ...]:
    """Return the precedent of each component that `matches` or the service's baseline affects.

    `compute_noise` and `true_alert_fraction` come from the baseline of the alerting service.
    """
    signals_by_component: dict[str, Signature] = defaultdict(dict)
    for name, anomaly_score in signature.items():
        signal, _, component = name.partition(" ")
        if SIGNATURE_DETAIL_SEPARATOR not in signal:
            signals_by_component[component][name] = anomaly_score
    corrections: CorrectionWeights = defaultdict(lambda: defaultdict(float))
    for lesson, _, _ in matches:
        weight_by_suspect = corrections[lesson.component]
        for component, probability in lesson.suspected.items():
            weight_by_suspect[component] += probability
    false_positive_scores, misattributions = _compute_corrections(matches, signals_by_component, corrections)
    repeat_causes, undetected_causes = (
        _compute_repeat_fractions(matches),
        _compute_undetected_fractions(matches, corrections, true_alert_fraction),
    )
    noise_fractions = {
        component: compute_noise(component, signals) for component, signals in signals_by_component.items()
    }
    precedents = []
    for component in sorted({*signals_by_component, *misattributions, *repeat_causes, *undetected_causes}):
        false_positive_score = min(1, false_positive_scores.get(component, 0) + noise_fractions.get(component, 0))
        if (
            false_positive_score >= MIN_FRACTION
            or component in misattributions
            or component in repeat_causes
            or component in undetected_causes
        ):
            precedents.append(
                Precedent(
                    component=component,
                    misleading=round(false_positive_score, 4) if false_positive_score >= MIN_FRACTION else 0,
                    instead_of=misattributions.get(component, {}),
                    mechanisms=repeat_causes.get(component, {}),
                    hidden=undetected_causes.get(component, {}),
                )
            )
    return tuple(precedents)


def _compute_corrections(
    matches: Sequence[LessonMatch], signals_by_component: dict[str, Signature], corrections: CorrectionWeights
) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """Return each component's false-positive score, and for each cause the components suspected instead of it."""
    actual_weights: dict[str, float] = defaultdict(float)
    predicted_weights: dict[str, float] = defaultdict(float)
    error_weights: CorrectionWeights = defaultdict(lambda: defaultdict(float))
    for lesson, similarity, decay in matches:
        cause, weight = lesson.component, similarity * decay
        actual_weights[cause] += weight
        for component, probability in lesson.suspected.items():
            if component == cause:
                predicted_weights[component] += weight * probability
            elif component in signals_by_component and (
                predicted_weight := weight
                * probability
                * _compute_overlap(signals_by_component[component], lesson.signature)
            ):
                error_probability = _estimate_feedback_error(probability, corrections[cause][component])
                predicted_weights[component] += predicted_weight
                actual_weights[component] += predicted_weight * error_probability
                error_weights[cause][component] += predicted_weight * (1 - error_probability)
    misattributions: dict[str, dict[str, float]] = defaultdict(dict)
    for cause, weight_by_suspect in error_weights.items():
        for component, predicted_weight in weight_by_suspect.items():
            if (fraction := predicted_weight / (predicted_weights[component] + SMOOTHING_COUNT)) >= MIN_FRACTION:
                misattributions[cause][component] = round(fraction, 4)
    ratios = (
        (component, (predicted_weight + SMOOTHING_COUNT) / (actual_weights[component] + SMOOTHING_COUNT))
        for component, predicted_weight in predicted_weights.items()
    )
    return {
        component: math.log(ratio) / FULL_PENALTY_LOG_RATIO for component, ratio in ratios if ratio > 1
    }, misattributions


def _compute_repeat_fractions(matches: Sequence[LessonMatch]) -> CauseFractions:
    counts: dict[tuple[str, MechanismId], float] = defaultdict(float)
    for lesson, similarity, decay in matches:
        if similarity > MIN_REPEAT_SIMILARITY:
            counts[lesson.key] += decay * (similarity - MIN_REPEAT_SIMILARITY) / (1 - MIN_REPEAT_SIMILARITY)
    total = NEW_CAUSE_PSEUDO_COUNT + math.fsum(counts.values())
    best_match = max(matches, key=lambda match: match.similarity * match.decay, default=None)
    if best_match and best_match.similarity * best_match.decay >= MIN_TEST_SIMILARITY:
        counts[best_match.lesson.key] = max(counts[best_match.lesson.key], MIN_PRECEDENT_FRACTION * total)
    return _scale_counts(counts, 1 / total)


def _compute_undetected_fractions(
    matches: Sequence[LessonMatch], corrections: CorrectionWeights, true_alert_fraction: float
) -> CauseFractions:
    """Return the fractions of causes that the evidence missed.

    No data supports these causes, so similarity is squared to discount weak matches.
    """
    counts: dict[tuple[str, MechanismId], float] = defaultdict(float)
    total = NEW_MISS_PSEUDO_COUNT
    for lesson, similarity, decay in matches:
        weight = similarity**2 * decay * lesson.missed_probability
        total += weight
        top_suspect = max(lesson.suspected, key=lesson.suspected.__getitem__, default=lesson.component)
        if top_suspect != lesson.component:
            weight *= 1 - _estimate_feedback_error(
                lesson.suspected[top_suspect], corrections[lesson.component][top_suspect]
            )
        counts[lesson.key] += weight
    return _scale_counts(counts, MAX_UNDETECTED_FRACTION * true_alert_fraction / total)


def _scale_counts(counts: dict[tuple[str, MechanismId], float], scale: float) -> CauseFractions:
    fractions: CauseFractions = defaultdict(dict)
    for (component, mechanism), count in sorted(counts.items()):
        if count * scale >= MIN_FRACTION:
            fractions[component][mechanism] = round(count * scale, 4)
    return fractions


def _estimate_feedback_error(probability: float, correction_weight: float) -> float:
    """Return the probability that the evidence was right and the user's correction wrong.

    One correction of a confident verdict may be an error; three are unlikely to be.
    """
    confirmation_weight = correction_weight - probability
    complement = 1 - probability if probability < MAX_PROBABILITY else 1 - MAX_PROBABILITY
    odds: float = FEEDBACK_ERROR_ODDS * probability / complement * CONFIRMATION_ODDS_FACTOR**confirmation_weight
    return odds / (1 + odds)


def _compute_overlap(current: Signature, previous: Signature) -> float:
    """Return the fraction of the `current` signals that are also in `previous`. New signals are not penalized."""
    shared_score = total_score = 0.0
    for name, anomaly_score in current.items():
        total_score += anomaly_score
        if previous_score := previous.get(name):
            shared_score += (
                anomaly_score if anomaly_score < previous_score else previous_score
            )  # `min` would double the run time
    return shared_score / total_score

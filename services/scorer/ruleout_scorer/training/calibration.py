"""Refit the weights to a team's incidents, and evaluate the fit by cross-validation."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from ruleout.errors import InputError
from ruleout.model.base import FrozenModel
from ruleout_scorer.ranking.model import get_component_probabilities, rank_candidates
from ruleout_scorer.ranking.weights import Weights
from ruleout_scorer.training.fitting import TrainingExample, fit_weights

MIN_EXAMPLE_COUNT = 10
FOLD_COUNT = 5
MIN_PROBABILITY = 1e-3
"""Bounds the loss, so that one wrong label cannot decide the comparison."""


class ValidationMetrics(FrozenModel):
    top1: float
    log_loss: float


class CalibrationResult(FrozenModel):
    cases: int
    before: ValidationMetrics
    """Metrics of the active weights."""
    after: ValidationMetrics
    """Cross-validated metrics: each case is scored by weights fitted without it."""
    wins: bool
    weights: Weights


def calibrate_weights(
    examples: Sequence[TrainingExample], active_weights: Weights, default_weights: Weights
) -> CalibrationResult:
    """Fit weights to `examples`, and compare them with `active_weights` by cross-validation.

    `examples` must be in chronological order, so that near-duplicates fall into the same fold. The fit wins if the loss
    decreases by more than its standard error and top-1 accuracy does not decrease.
    """
    if len(examples) < MIN_EXAMPLE_COUNT:
        raise InputError(
            f"calibration needs {MIN_EXAMPLE_COUNT} incidents with a confirmed outcome, and there are {len(examples)}"
        )
    active_results, fitted_results = [_evaluate_example(example, active_weights) for example in examples], []
    for fold in range(FOLD_COUNT):
        start, end = len(examples) * fold // FOLD_COUNT, len(examples) * (fold + 1) // FOLD_COUNT
        weights = fit_weights([*examples[:start], *examples[end:]], prior_weights=default_weights)
        fitted_results += [_evaluate_example(example, weights) for example in examples[start:end]]
    loss_reductions = [
        old_loss - new_loss for (_, old_loss), (_, new_loss) in zip(active_results, fitted_results, strict=True)
    ]
    old_metrics, new_metrics = _compute_metrics(active_results), _compute_metrics(fitted_results)
    is_improvement = new_metrics.top1 >= old_metrics.top1 and fmean(loss_reductions) > stdev(
        loss_reductions
    ) / math.sqrt(len(loss_reductions))
    return CalibrationResult(
        cases=len(examples),
        before=old_metrics,
        after=new_metrics,
        wins=is_improvement,
        weights=fit_weights(examples, prior_weights=default_weights),
    )


def _evaluate_example(example: TrainingExample, weights: Weights) -> tuple[bool, float]:
    """Return whether the true cause ranks first, and the log loss. A non-candidate cause counts as "none of these"."""
    probabilities = get_component_probabilities(rank_candidates(example.candidates, weights))
    true_component = example.label.component
    top_component = max(probabilities, key=lambda component: probabilities[component])
    none_probability = 1 - math.fsum(probabilities.values())
    is_correct = top_component == true_component if true_component else none_probability > probabilities[top_component]
    return is_correct, -math.log(max(MIN_PROBABILITY, probabilities.get(true_component or "", none_probability)))


def _compute_metrics(results: Sequence[tuple[bool, float]]) -> ValidationMetrics:
    return ValidationMetrics(
        top1=round(fmean(value for value, _ in results), 4), log_loss=round(fmean(value for _, value in results), 4)
    )

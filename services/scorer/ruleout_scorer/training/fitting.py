"""Fit the weights to labelled incidents, regularized toward reasoned priors because there are few incidents."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ruleout.model.hypothesis import Candidate, ScoreTerm
from ruleout.model.label import Label
from ruleout_scorer.ranking.weights import Weights

PRIOR_WEIGHTS = Weights(
    terms={
        ScoreTerm.ANOMALY_SCORE: 5.0,
        ScoreTerm.RELATIVE_MAGNITUDE: 2.5,
        ScoreTerm.SIGNAL_DIVERSITY: 2.0,
        ScoreTerm.CORROBORATED: 1.0,
        ScoreTerm.COVERAGE: 2.5,
        ScoreTerm.IMPACT: 2.5,
        ScoreTerm.ALERT_CONFIRMED: 2.5,
        ScoreTerm.SIGNAL_LOCALITY: 1.0,
        ScoreTerm.REFUTED: -5.0,
        ScoreTerm.COMPONENT_CHECKS_FAILED: -4.0,
        ScoreTerm.MECHANISM_CHECKS_FAILED: -6.0,
        ScoreTerm.BASE_RATE: 2.5,
        ScoreTerm.PRECEDENT: 1.0,
        ScoreTerm.PAST_FALSE_NEGATIVE: 5.0,
        ScoreTerm.PAST_FALSE_POSITIVE: -5.0,
    },
    none=9.0,
    other_mechanism=0.05,
)
"""A candidate with medium values for all terms is about as likely as "none of these". A refutation cancels the maximum
anomaly score.
"""

PRIOR_STDEV = 0.8
"""Expected deviation of a weight from its prior, after removing the common scale."""
SCALE_STDEV = 0.1
"""Expected deviation of the common scale, which sets the confidence. Priors say less about it than about ratios."""
MAX_EFFECTIVE_CASE_COUNT = 40
"""Caps the total sample weight of a suite, since its cases are near-duplicates."""
STEP_COUNT, STEP_SIZE = 400, 0.08

FloatArray = NDArray[np.float64]


@dataclass(frozen=True)
class TrainingExample:
    suite: str
    label: Label
    candidates: Sequence[Candidate]
    retained_fraction: float = 1.0
    """Fraction of confidence that remained after blind-spot penalties, which the weights must not apply again."""


def fit_weights(
    examples: Sequence[TrainingExample],
    disabled_terms: Collection[ScoreTerm] = (),
    prior_weights: Weights = PRIOR_WEIGHTS,
) -> Weights:
    """Return the maximum a posteriori weights for the ranking model, by gradient descent. No weight changes sign."""
    terms = [term for term in prior_weights.terms if term not in disabled_terms]
    prior = np.array([*(prior_weights.terms[term] for term in terms), prior_weights.none])
    likelihood = _Likelihood(examples, terms)
    weights, momentum, gradient_scale = prior.copy(), np.zeros_like(prior), np.zeros_like(prior)
    for step in range(STEP_COUNT):
        weight_scale = weights @ prior / (prior @ prior)
        gradient = likelihood.compute_gradient(weights) - (weights - weight_scale * prior) / PRIOR_STDEV**2
        gradient -= (weight_scale - 1) / SCALE_STDEV**2 * prior / (prior @ prior)
        momentum, gradient_scale = 0.8 * momentum + 0.2 * gradient, np.maximum(0.99 * gradient_scale, np.abs(gradient))
        weights += STEP_SIZE * (1 - step / STEP_COUNT) * momentum / (gradient_scale + 1e-9)
        weights = np.where(weights * prior > 0, weights, 0)
    *term_weights, none_score = weights.round(2).tolist()
    return Weights(
        terms=dict(zip(terms, term_weights, strict=True)),
        none=none_score,
        other_mechanism=_estimate_other_mechanism_rate(examples),
    )


class _Likelihood:
    """All candidates as rows of one matrix. "None of these" is an extra component with a separate column."""

    def __init__(self, examples: Sequence[TrainingExample], terms: list[ScoreTerm]) -> None:
        suite_sizes = Counter(example.suite for example in examples)
        rows: list[Sequence[float]] = []
        case_indexes: list[int] = []
        component_indexes, is_accepted, is_correct = [], [], []
        for case_index, example in enumerate(examples):
            label, components = example.label, sorted({candidate.component for candidate in example.candidates})
            true_component = next(filter(label.matches_component, components), None)
            for component in (*components, None):
                candidates = [candidate for candidate in example.candidates if candidate.component == component]
                rows += [[*(candidate.terms.get(term, 0) for term in terms), 0] for candidate in candidates] or [
                    [0.0] * len(terms) + [1.0]
                ]
                is_accepted += [
                    component == true_component and label.matches_mechanism(candidate.mechanism)
                    for candidate in candidates
                ] or [False]
                component_indexes += [len(case_indexes)] * max(len(candidates), 1)
                case_indexes.append(case_index)
                is_correct.append(component == true_component)
        self._rows, self._component_indexes, self._is_accepted = (
            np.array(rows, float),
            np.array(component_indexes),
            np.array(is_accepted),
        )
        self._case_indexes, self._is_correct = np.array(case_indexes), np.array(is_correct)
        self._sample_weights = np.array(
            [min(1, MAX_EFFECTIVE_CASE_COUNT / suite_sizes[example.suite]) for example in examples]
        )[self._case_indexes]
        self._retained_fractions = np.array([example.retained_fraction for example in examples])
        self._is_unexplained = np.array(
            [
                not any(example.label.matches_component(candidate.component) for candidate in example.candidates)
                for example in examples
            ]
        )
        self._first_rows = np.searchsorted(self._component_indexes, np.arange(len(case_indexes)))

    def compute_gradient(self, weights: FloatArray) -> FloatArray:
        component_indexes, scores = self._component_indexes, self._rows @ weights
        best_scores = np.maximum.reduceat(scores, self._first_rows)
        component_probabilities = _normalize_by_group(np.exp(best_scores), self._case_indexes)
        # If no candidate was correct, the blind-spot penalties account for part of the outcome.
        model_likelihood = self._retained_fractions * component_probabilities[self._is_correct]
        responsibility = model_likelihood / (
            model_likelihood + (1 - self._retained_fractions) * self._is_unexplained + 1e-300
        )
        residuals = ((self._is_correct - component_probabilities) * responsibility[self._case_indexes])[
            component_indexes
        ]
        residuals *= _normalize_by_group((scores == best_scores[component_indexes]).astype(float), component_indexes)
        relative_odds = np.exp(scores - best_scores[component_indexes])
        has_accepted_mechanism = np.bincount(component_indexes, self._is_accepted)[component_indexes] > 0
        residuals += has_accepted_mechanism * (
            _normalize_by_group(relative_odds * self._is_accepted, component_indexes)
            - _normalize_by_group(relative_odds, component_indexes)
        )
        gradient: FloatArray = (residuals * self._sample_weights[component_indexes]) @ self._rows
        return gradient


def _normalize_by_group(values: FloatArray, groups: NDArray[np.intp]) -> FloatArray:
    return values / np.maximum(np.bincount(groups, values), 1e-300)[groups]


def _estimate_other_mechanism_rate(examples: Sequence[TrainingExample]) -> float:
    """Return the smoothed rate at which the labelled component had candidates, but none with an accepted mechanism."""
    candidate_lists = (
        [
            candidate
            for candidate in example.candidates
            if example.label.matches_component(candidate.component) and not candidate.is_default_candidate
        ]
        for example in examples
    )
    misses = [
        not any(example.label.matches_mechanism(candidate.mechanism) for candidate in candidates)
        for example, candidates in zip(examples, candidate_lists, strict=True)
        if candidates
    ]
    return round(
        (sum(misses) + PRIOR_WEIGHTS.other_mechanism * MAX_EFFECTIVE_CASE_COUNT)
        / (len(misses) + MAX_EFFECTIVE_CASE_COUNT),
        3,
    )

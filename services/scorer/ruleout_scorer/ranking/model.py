"""Distribute probability over the candidates and "none of these"."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ruleout.model.hypothesis import LEARNED_TERMS, Candidate, ScoreTerm
from ruleout_scorer.ranking.weights import Weights


@dataclass(frozen=True)
class RankedCandidate:
    candidate: Candidate
    component_probability: float
    """Probability that this component is the cause, by any mechanism."""
    probability: float
    """Probability that both the component and the mechanism are correct."""


def rank_candidates(candidates: Iterable[Candidate], weights: Weights) -> list[RankedCandidate]:
    """Return `candidates` by descending probability.

    A component's score is that of its best candidate, so many weak candidates do not add up.
    """
    scores: dict[str, list[tuple[float, Candidate]]] = defaultdict(list)
    for candidate in candidates:
        score = (
            weights.compute_score(candidate.terms) if candidate.log_odds is None else weights.none + candidate.log_odds
        )
        scores[candidate.component].append((score, candidate))
    best_scores = {
        component: max(score for score, _ in scored_candidates) for component, scored_candidates in scores.items()
    }
    max_score = max([weights.none, *best_scores.values()])
    total = math.fsum(math.exp(score - max_score) for score in (weights.none, *best_scores.values()))

    ranking = []
    for component, scored_candidates in scores.items():
        component_probability = math.exp(best_scores[component] - max_score) / total
        relative_odds = [math.exp(score - best_scores[component]) for score, _ in scored_candidates]
        scale = component_probability * (1 - weights.other_mechanism) / math.fsum(relative_odds)
        ranking += [
            RankedCandidate(candidate, component_probability, odds * scale)
            for odds, (_, candidate) in zip(relative_odds, scored_candidates, strict=True)
        ]
    return sorted(ranking, key=lambda entry: (-round(entry.probability, 12), entry.candidate.key))


def rank_without_lessons(candidates: Iterable[Candidate], weights: Weights) -> list[RankedCandidate]:
    """Rank `candidates` by evidence alone, ignoring the terms from lessons."""
    terms = {term: weight for term, weight in weights.terms.items() if term not in LEARNED_TERMS}
    return rank_candidates(candidates, weights.model_copy(update={"terms": terms}))


def get_component_probabilities(ranking: Iterable[RankedCandidate]) -> dict[str, float]:
    """Return the probability that each component is the cause, by any mechanism."""
    return {entry.candidate.component: entry.component_probability for entry in ranking}


def compute_salience(candidate: Candidate) -> float:
    """Return how strongly `candidate` resembles the cause before any check."""
    return candidate.terms.get(ScoreTerm.ANOMALY_SCORE, 0) * (1 + candidate.terms.get(ScoreTerm.COVERAGE, 0))

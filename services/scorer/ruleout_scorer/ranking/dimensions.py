"""Summarize a hypothesis's terms as five scores from 0 to 10, for display."""

from ruleout.model.hypothesis import LEARNED_TERMS, Dimension, ScoreTerm
from ruleout_scorer.ranking.weights import Weights

TERMS_BY_DIMENSION = {
    Dimension.EVIDENCE: (
        ScoreTerm.ANOMALY_SCORE,
        ScoreTerm.RELATIVE_MAGNITUDE,
        ScoreTerm.SIGNAL_DIVERSITY,
        ScoreTerm.CORROBORATED,
    ),
    Dimension.COVERAGE: (ScoreTerm.COVERAGE, ScoreTerm.IMPACT, ScoreTerm.ALERT_CONFIRMED),
    Dimension.SIMPLICITY: (ScoreTerm.SIGNAL_LOCALITY,),
    Dimension.PLAUSIBILITY: (ScoreTerm.REFUTED, ScoreTerm.COMPONENT_CHECKS_FAILED, ScoreTerm.MECHANISM_CHECKS_FAILED),
    Dimension.PRECEDENT: (ScoreTerm.BASE_RATE, *sorted(LEARNED_TERMS)),
}


def compute_dimension_scores(terms: dict[ScoreTerm, float], weights: Weights) -> dict[Dimension, float]:
    """Return each dimension's weighted sum of `terms`, scaled to 0 to 10 between its minimum and maximum."""
    scores = {}
    for dimension, dimension_terms in TERMS_BY_DIMENSION.items():
        term_weights = {term: weights.terms.get(term, 0) for term in dimension_terms}
        scale_weights = [
            weight for term, weight in term_weights.items() if term not in LEARNED_TERMS
        ]  # learned terms do not widen the range
        min_score, score_range = sum(min(weight, 0) for weight in scale_weights), sum(map(abs, scale_weights))
        score = sum(weight * terms.get(term, 0) for term, weight in term_weights.items())
        scores[dimension] = round(10 * min(1, max(0, (score - min_score) / score_range)), 1) if score_range else 0.0
    return scores

"""Move confidence from hypotheses to uncertainty for each blind spot, and record the reason."""

from collections.abc import Iterable

from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.verdict import Penalty, Verdict

PENALTY_RATES = {
    BlindSpotKind.NOT_SUPPLIED: 0.0,
    BlindSpotKind.NO_CONTEXT: 0.0,
    BlindSpotKind.NO_SOURCE: 0.0,
    BlindSpotKind.UNRESOLVED_IDENTITY: 0.0,
    BlindSpotKind.UNREADABLE: 0.1,
    BlindSpotKind.PARTIAL: 0.03,
    BlindSpotKind.AGENT_UNAVAILABLE: 0.15,
    BlindSpotKind.NO_BASELINE: 0.15,
    BlindSpotKind.SHORT_BASELINE: 0.08,
    BlindSpotKind.DATA_GAP: 0.05,
    BlindSpotKind.TRUNCATED: 0.05,
    BlindSpotKind.UNCLEAN_STOP: 0.05,
    BlindSpotKind.DEPENDENCY_UNINSTRUMENTED: 0.25,
    BlindSpotKind.UNCORRELATED_FAILURES: 0.22,
    BlindSpotKind.NO_CALL_GRAPH: 0.35,
    BlindSpotKind.MECHANISM_UNOBSERVED: 0.45,
}
"""Fraction of the remaining confidence that one blind spot of each kind removes."""
MECHANISM_ONLY_KINDS = frozenset({BlindSpotKind.MECHANISM_UNOBSERVED})
"""These lower the confidence of hypotheses, but not the probability of suspects."""
REPEAT_DISCOUNT = 0.5
"""Multiplies the rate after each blind spot of one kind, so that many small ones cannot remove all confidence."""


def apply_blind_spot_penalties(blind_spots: Iterable[BlindSpot], confidence: float) -> tuple[float, list[Penalty]]:
    """Return the fraction of `confidence` that is retained, and the penalties for `blind_spots`."""
    retained_fraction, rates, penalties = 1.0, dict(PENALTY_RATES), []
    # `compute_retained_fraction` requires that the penalties on the mechanism come last.
    for blind_spot in sorted(blind_spots, key=lambda blind_spot: blind_spot.gap in MECHANISM_ONLY_KINDS):
        if rate := rates[blind_spot.gap]:
            penalties.append(
                Penalty(
                    gap=blind_spot.gap, reason=blind_spot.text, cost=round(confidence * retained_fraction * rate, 4)
                )
            )
            retained_fraction *= 1 - rate
            rates[blind_spot.gap] *= REPEAT_DISCOUNT
    return retained_fraction, penalties


def compute_component_fraction(blind_spots: Iterable[BlindSpot]) -> float:
    """Return the fraction of a suspect's probability that is retained after the penalties for `blind_spots`."""
    component_blind_spots = (blind_spot for blind_spot in blind_spots if blind_spot.gap not in MECHANISM_ONLY_KINDS)
    return apply_blind_spot_penalties(component_blind_spots, 1)[0]


def compute_retained_fraction(verdict: Verdict) -> float:
    """Return the fraction of the suspects' probability in `verdict` that remained after its blind-spot penalties."""
    mechanism_penalty = sum(penalty.cost for penalty in verdict.penalties if penalty.gap in MECHANISM_ONLY_KINDS)
    confidence = 1 - verdict.uncertainty + mechanism_penalty
    total_penalty = sum(penalty.cost for penalty in verdict.penalties) - mechanism_penalty
    return confidence / (confidence + total_penalty) if confidence > 0 else 1.0

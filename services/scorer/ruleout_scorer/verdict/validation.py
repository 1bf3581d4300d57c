"""Invariants that every verdict must satisfy, regardless of the source of its hypotheses."""

from ruleout.model.verdict import HypothesisStatus, Verdict
from ruleout_scorer.ranking.shortlist import MIN_HYPOTHESIS_COUNT

ROUNDING_TOLERANCE = 1e-9


def find_protocol_violations(verdict: Verdict) -> list[str]:
    """Return the reasons to reject `verdict`."""
    violations = []
    for name, total in (
        ("confidences", sum(hypothesis.confidence for hypothesis in verdict.hypotheses)),
        ("suspects' probabilities", sum(suspect.probability for suspect in verdict.suspects)),
    ):
        if not total <= 1 + ROUNDING_TOLERANCE:
            violations.append(f"the {name} sum to {total:.0%}")
    violations += [
        f"{hypothesis.id} has no check that could refute it"
        for hypothesis in verdict.hypotheses
        if not any(check.decisive for check in hypothesis.checks)
    ]
    if missing_ids := _collect_cited_ids(verdict) - {evidence.id for evidence in verdict.evidence}:
        violations.append(f"it cites evidence that does not exist: {', '.join(sorted(missing_ids))}")
    if verdict.root_cause and (
        verdict.top_hypothesis is None or verdict.top_hypothesis.status is HypothesisStatus.RULED_OUT
    ):
        violations.append("the root cause is not a hypothesis that still stands")
    return violations


def collect_warnings(verdict: Verdict) -> list[str]:
    """Return warnings for the reader if the investigation behind `verdict` was not thorough."""
    if not verdict.hypotheses:
        return []
    conditions = {
        f"Fewer than {MIN_HYPOTHESIS_COUNT} hypotheses were considered": len(verdict.hypotheses) < MIN_HYPOTHESIS_COUNT,
        "No hypothesis could be ruled out": all(
            hypothesis.status is not HypothesisStatus.RULED_OUT for hypothesis in verdict.hypotheses
        ),
        "No uncertainty remains, which is itself a reason for doubt": verdict.uncertainty <= 0,
    }
    return [text for text, applies in conditions.items() if applies]


def _collect_cited_ids(verdict: Verdict) -> set[str]:
    statements = (*verdict.what.symptoms, *verdict.what.normal, *verdict.timeline, *verdict.contributing_factors)
    groups = [statement.evidence for statement in statements]
    for hypothesis in verdict.hypotheses:
        groups += [
            hypothesis.evidence_for,
            hypothesis.evidence_against,
            hypothesis.trigger.evidence if hypothesis.trigger else (),
            *(check.evidence for check in hypothesis.checks),
        ]
    return {evidence_id for group in groups for evidence_id in group}

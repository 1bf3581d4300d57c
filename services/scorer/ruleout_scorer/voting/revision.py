"""Increase the probability of causes that experts have supported, and rescale all others uniformly."""

import math
from collections.abc import Sequence

from ruleout.model.consultation import ExpertResult
from ruleout.model.hypothesis import Check, Hypothesis, Outcome
from ruleout.model.verdict import HypothesisStatus, ImpactScope, RootCause, ScoredHypothesis, Suspect, Verdict
from ruleout_scorer.ranking.dimensions import compute_dimension_scores
from ruleout_scorer.ranking.shortlist import MAX_HYPOTHESIS_COUNT
from ruleout_scorer.ranking.weights import Weights
from ruleout_scorer.verdict.builder import (
    MAX_SUSPECT_COUNT,
    MIN_CONFIRMED_CONFIDENCE,
    MIN_ROOT_CAUSE_PROBABILITY,
    is_near_equal,
    round_down,
)
from ruleout_scorer.voting.aggregation import ProposedRevision

ODDS_FACTOR = 8.0
"""Multiplies a cause's odds after a unanimous vote. The value was chosen, not fitted."""
UNASSIGNED_PROBABILITY_FRACTION = 0.5
"""Fraction of the probability not assigned to any hypothesis that is added to a proposed cause's prior."""
UNCALIBRATED_WARNING = "Experts moved these figures, which are therefore not calibrated"


def add_expert_checks(verdict: Verdict, expert_results: Sequence[ExpertResult]) -> Verdict:
    """Return `verdict` with the checks of `expert_results`.

    These checks are never decisive, since a poorly chosen prediction says nothing about the hypothesis.
    """

    def merge_checks(hypothesis: ScoredHypothesis) -> tuple[Check, ...]:
        probes = (
            probe for expert_result in expert_results for probe in expert_result.probed if probe.key == hypothesis.key
        )
        return tuple(dict.fromkeys((*hypothesis.checks, *(check for probe in probes for check in probe.checks))))

    hypotheses = tuple(
        hypothesis.model_copy(update={"checks": merge_checks(hypothesis)}) for hypothesis in verdict.hypotheses
    )
    return verdict.model_copy(update={"hypotheses": hypotheses})


def revise_verdict(verdict: Verdict, revisions: Sequence[ProposedRevision], weights: Weights) -> Verdict:
    if not revisions:
        return verdict
    gains = {
        revision.hypothesis.key: _compute_prior(verdict, revision.hypothesis)
        * (ODDS_FACTOR - 1)
        * revision.vote_fraction
        for revision in revisions
    }
    total = 1 + math.fsum(gains.values())
    hypotheses_by_key = {hypothesis.key: hypothesis for hypothesis in verdict.hypotheses}
    for proposal in (revision.hypothesis for revision in revisions):
        existing = hypotheses_by_key.get(proposal.key) or _create_scored_hypothesis(
            f"H{len(hypotheses_by_key) + 1}", proposal, weights
        )
        evidence_ids, checks = (
            (*existing.evidence_for, *proposal.trigger_evidence),
            {check.prediction: check for check in (*proposal.checks, *existing.checks)},
        )
        hypotheses_by_key[proposal.key] = existing.model_copy(
            update={"evidence_for": tuple(dict.fromkeys(evidence_ids)), "checks": tuple(checks.values())}
        )
    rescaled_hypotheses = (
        _set_confidence(hypothesis, (hypothesis.confidence + gains.get(hypothesis.key, 0)) / total)
        for hypothesis in hypotheses_by_key.values()
    )
    hypotheses = _limit_hypotheses(
        sorted(
            rescaled_hypotheses,
            key=lambda hypothesis: (hypothesis.status is HypothesisStatus.RULED_OUT, -hypothesis.confidence),
        ),
        verdict,
    )

    suspect_entries = {suspect.component: (suspect.probability, suspect.mechanism) for suspect in verdict.suspects}
    for (component, mechanism), gain in gains.items():
        best_mechanism = next(
            (hypothesis.mechanism for hypothesis in hypotheses if hypothesis.component == component), mechanism
        )
        suspect_entries[component] = suspect_entries.get(component, (0, best_mechanism))[0] + gain, best_mechanism
    suspects = [
        Suspect(component=name, mechanism=entry[1], probability=round_down(entry[0] / total))
        for name, entry in suspect_entries.items()
    ]
    suspects.sort(key=lambda suspect: -suspect.probability)

    top_hypothesis = next((hypothesis for hypothesis in hypotheses if hypothesis.key == suspects[0].key), None)
    is_same_cause = top_hypothesis and verdict.root_cause and top_hypothesis.key == verdict.root_cause.key
    if not is_same_cause and (suspects[0].key not in gains or suspects[0].probability < MIN_ROOT_CAUSE_PROBABILITY):
        top_hypothesis = None
    changes: dict[str, object] = {
        "root_cause": top_hypothesis and RootCause.model_validate(top_hypothesis, from_attributes=True),
        "near_equal": tuple(
            hypothesis.id for hypothesis in hypotheses if top_hypothesis and is_near_equal(hypothesis, top_hypothesis)
        ),
        "suspects": tuple(suspects[:MAX_SUSPECT_COUNT]),
        "hypotheses": tuple(hypotheses),
        "uncertainty": round(1 - math.fsum(hypothesis.confidence for hypothesis in hypotheses), 4),
        "penalties": tuple(
            penalty.model_copy(update={"cost": round(penalty.cost / total, 4)}) for penalty in verdict.penalties
        ),
        "warnings": (*verdict.warnings, UNCALIBRATED_WARNING),
    }
    return verdict.model_copy(
        update=changes if is_same_cause else changes | _reset_cause_fields(verdict, top_hypothesis)
    )


def _compute_prior(verdict: Verdict, cause: Hypothesis) -> float:
    siblings = [hypothesis for hypothesis in verdict.hypotheses if hypothesis.component == cause.component]
    other_probability = math.fsum(
        suspect.probability for suspect in verdict.suspects if suspect.component != cause.component
    )
    unassigned_probability = max(
        0.0, 1 - other_probability - math.fsum(hypothesis.confidence for hypothesis in siblings)
    )
    return (
        math.fsum(hypothesis.confidence for hypothesis in siblings if hypothesis.key == cause.key)
        + UNASSIGNED_PROBABILITY_FRACTION * unassigned_probability
    )


def _create_scored_hypothesis(hypothesis_id: str, hypothesis: Hypothesis, weights: Weights) -> ScoredHypothesis:
    refuting_ids = (
        evidence for check in hypothesis.checks if check.outcome is Outcome.REFUTED for evidence in check.evidence
    )
    return ScoredHypothesis(
        **dict(hypothesis),
        id=hypothesis_id,
        category=hypothesis.mechanism.category,
        confidence=0,
        status=HypothesisStatus.POSSIBLE,
        fate=hypothesis.fate,
        evidence_for=(),
        evidence_against=tuple(dict.fromkeys(refuting_ids)),
        dimensions=compute_dimension_scores(hypothesis.terms, weights),
    )


def _set_confidence(hypothesis: ScoredHypothesis, confidence: float) -> ScoredHypothesis:
    """Return `hypothesis` with `confidence`. Its status is never raised, since the value is uncalibrated."""
    status = (
        HypothesisStatus.POSSIBLE
        if hypothesis.status is HypothesisStatus.CONFIRMED and confidence < MIN_CONFIRMED_CONFIDENCE
        else hypothesis.status
    )
    return hypothesis.model_copy(update={"confidence": round_down(confidence), "status": status})


def _limit_hypotheses(hypotheses: list[ScoredHypothesis], verdict: Verdict) -> list[ScoredHypothesis]:
    """Drop the least likely of `hypotheses` to fit the limit, but keep one that was ruled out."""
    ruled_out = next((hypothesis for hypothesis in hypotheses if hypothesis.status is HypothesisStatus.RULED_OUT), None)
    limit = max(MAX_HYPOTHESIS_COUNT, len(verdict.hypotheses)) - (ruled_out is not None)
    retained = [hypothesis for hypothesis in hypotheses if hypothesis is not ruled_out][:limit]
    return [hypothesis for hypothesis in hypotheses if hypothesis is ruled_out or hypothesis in retained]


def _reset_cause_fields(verdict: Verdict, top_hypothesis: ScoredHypothesis | None) -> dict[str, object]:
    """Return the field updates that clear the details of the previous root cause."""
    affected = dict.fromkeys((*([top_hypothesis.component] if top_hypothesis else ()), *verdict.where.affected))
    impact_scope = ImpactScope(
        affected=tuple(affected),
        unaffected=tuple(component for component in verdict.where.unaffected if component not in affected),
    )
    return {"where": impact_scope, "contributing_factors": (), "knowledge": (), "blast_radius": None}

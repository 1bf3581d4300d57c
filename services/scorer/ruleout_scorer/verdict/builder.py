"""Build the verdict: the surviving hypotheses, their confidence and the blind spots."""

import math
from collections.abc import Sequence

from ruleout.messages import Conclude, collect_precedents
from ruleout.model.evidence import BlindSpot
from ruleout.model.hypothesis import Cause, Hypothesis, HypothesisOutcome, Outcome, Statement
from ruleout.model.verdict import HypothesisStatus, RootCause, ScoredHypothesis, Suspect, Verdict
from ruleout_scorer.ranking.dimensions import compute_dimension_scores
from ruleout_scorer.ranking.history_priors import HistoryPriors, build_history_warnings, compute_history_priors
from ruleout_scorer.ranking.model import (
    RankedCandidate,
    get_component_probabilities,
    rank_candidates,
    rank_without_lessons,
)
from ruleout_scorer.ranking.penalties import apply_blind_spot_penalties, compute_component_fraction
from ruleout_scorer.ranking.shortlist import MAX_HYPOTHESIS_COUNT
from ruleout_scorer.ranking.weights import Weights
from ruleout_scorer.verdict.call_subgraph import select_relevant_calls
from ruleout_scorer.verdict.citations import CitationRegistry
from ruleout_scorer.verdict.incident_summary import IncidentSummaryBuilder
from ruleout_scorer.verdict.validation import collect_warnings

MIN_CONFIRMED_CONFIDENCE = 0.9
MIN_HYPOTHESIS_PROBABILITY = 0.1
MIN_ROOT_CAUSE_PROBABILITY = 0.4
"""No root cause is reported if the top component and its near-equal together have a lower probability."""
MIN_PROBABILITY_WHEN_HEALTHY = 0.85
"""The same threshold when the alerting service's data shows no anomaly, as in a false alarm."""
NEAR_EQUAL_RATIO = 0.7
MAX_SUSPECT_COUNT = 10
MAX_REQUESTED_CAUSE_COUNT = 2

RankedHypothesis = tuple[Hypothesis, RankedCandidate]


def build_verdict(task: Conclude, weights: Weights) -> Verdict:
    hypotheses_by_key = {hypothesis.key: hypothesis for hypothesis in task.hypotheses}
    candidates, precedents = task.all_candidates, collect_precedents(task.reports)
    ranking, is_healthy = rank_candidates(candidates, weights), _is_service_healthy(task)
    ranked_hypotheses = [
        (hypotheses_by_key[entry.candidate.key], entry) for entry in ranking if entry.candidate.key in hypotheses_by_key
    ]
    ranked_hypotheses = _select_reported_hypotheses(ranked_hypotheses, task.requested_causes)
    cause = _select_root_cause(
        ranked_hypotheses, ranking, MIN_PROBABILITY_WHEN_HEALTHY if is_healthy else MIN_ROOT_CAUSE_PROBABILITY
    )
    # Lessons may choose between causes, but must not produce a cause for a likely false alarm.
    if (
        cause
        and is_healthy
        and precedents
        and _compute_top_probability(rank_without_lessons(candidates, weights)) < MIN_PROBABILITY_WHEN_HEALTHY
    ):
        cause = None
    history_priors = compute_history_priors(precedents, ranking)
    if cause and history_priors and _build_suspects(ranking, history_priors, 1, cause)[0].component != cause.component:
        cause = None
    blind_spots = _collect_blind_spots(task, ranked_hypotheses)
    confidence = sum(entry.probability for _, entry in ranked_hypotheses)
    retained_fraction, penalties = apply_blind_spot_penalties(blind_spots, confidence)
    component_fraction = compute_component_fraction(blind_spots)

    observed_evidence = (observation.evidence for report in task.reports for observation in report.observations)
    citations = CitationRegistry(
        (*observed_evidence, *(evidence for hypothesis in task.hypotheses for evidence in hypothesis.evidence))
    )
    hypotheses = tuple(
        _build_scored_hypothesis(
            f"H{number}", hypothesis, round_down(entry.probability * retained_fraction), weights, citations
        )
        for number, (hypothesis, entry) in enumerate(ranked_hypotheses, 1)
    )
    top_hypothesis = next((hypothesis for hypothesis in hypotheses if cause and hypothesis.key == cause.key), None)
    summary_builder = IncidentSummaryBuilder(task.scope.incident, task.reports, cause)
    verdict = Verdict(
        root_cause=top_hypothesis and RootCause.model_validate(top_hypothesis, from_attributes=True),
        near_equal=tuple(
            hypothesis.id for hypothesis in hypotheses if top_hypothesis and is_near_equal(hypothesis, top_hypothesis)
        ),
        suspects=_build_suspects(ranking, history_priors, component_fraction, cause),
        hypotheses=hypotheses,
        uncertainty=round(1 - sum(hypothesis.confidence for hypothesis in hypotheses), 4),
        blind_spots=tuple(blind_spot.text for blind_spot in blind_spots),
        penalties=tuple(penalties),
        what=summary_builder.build_symptoms(citations),
        where=(impact_scope := summary_builder.build_impact_scope()),
        calls=select_relevant_calls(
            (call for report in task.reports for call in report.calls),
            hypotheses,
            (task.scope.incident.service, *impact_scope.affected),
        ),
        system=next((report.system for report in reversed(task.reports) if report.system), None),
        timeline=summary_builder.build_timeline(citations),
        contributing_factors=tuple(
            Statement(text=factor.text, evidence=citations.register_citations(factor.evidence))
            for factor in (cause.contributing_factors if cause else ())
        ),
        evidence=citations.evidence,
    )
    return verdict.model_copy(
        update={
            "warnings": (*collect_warnings(verdict), *build_history_warnings(verdict.suspects, history_priors, ranking))
        }
    )


def _is_service_healthy(task: Conclude) -> bool:
    return any(task.scope.incident.service in report.examined for report in task.reports)


def _select_reported_hypotheses(
    ranked_hypotheses: list[RankedHypothesis], requested_causes: Sequence[Cause]
) -> list[RankedHypothesis]:
    """Return the hypotheses to report, in ranking order.

    The latest `requested_causes` have priority, then hypotheses that were not disproved, then the rest.
    """
    requested_keys = [cause.key for cause in requested_causes[-MAX_REQUESTED_CAUSE_COUNT:]]

    def compute_priority(hypothesis: Hypothesis) -> tuple[bool, bool]:
        return hypothesis.key not in requested_keys, hypothesis.fate is HypothesisOutcome.DISPROVED

    selected_indexes = sorted(
        range(len(ranked_hypotheses)), key=lambda index: compute_priority(ranked_hypotheses[index][0])
    )[:MAX_HYPOTHESIS_COUNT]
    return [ranked_hypotheses[index] for index in sorted(selected_indexes)]


def _select_root_cause(
    ranked_hypotheses: list[RankedHypothesis], ranking: list[RankedCandidate], min_probability: float
) -> Hypothesis | None:
    """Return the best surviving hypothesis if its component ranks first and reaches `min_probability`, else None."""
    survivors = [
        (hypothesis, entry)
        for hypothesis, entry in ranked_hypotheses
        if hypothesis.fate is not HypothesisOutcome.DISPROVED and not hypothesis.is_default_candidate
    ]
    if not survivors:
        return None
    hypothesis, entry = max(survivors, key=lambda pair: pair[1].component_probability)
    is_top_component = entry.component_probability == max(entry.component_probability for entry in ranking)
    return (
        hypothesis
        if is_top_component
        and _compute_top_probability(ranking) >= min_probability
        and entry.probability >= MIN_HYPOTHESIS_PROBABILITY
        else None
    )


def _compute_top_probability(ranking: list[RankedCandidate]) -> float:
    """Return the probability of the top component, plus that of the runner-up if it is nearly equal."""
    probabilities = sorted(get_component_probabilities(ranking).values(), reverse=True)
    return sum(probability for probability in probabilities[:2] if probability >= NEAR_EQUAL_RATIO * probabilities[0])


def _collect_blind_spots(task: Conclude, ranked_hypotheses: list[RankedHypothesis]) -> list[BlindSpot]:
    survivors = [
        hypothesis for hypothesis, _ in ranked_hypotheses if hypothesis.fate is not HypothesisOutcome.DISPROVED
    ]
    hypothesis_blind_spots = [
        blind_spot
        for hypothesis in (survivors if task.scope.playbook else survivors[:1])
        for blind_spot in hypothesis.blind_spots
    ]
    blind_spots = (
        *hypothesis_blind_spots,
        *task.blind_spots,
        *(blind_spot for report in task.reports for blind_spot in report.blind_spots),
    )
    return list({blind_spot.text: blind_spot for blind_spot in blind_spots}.values())


def _build_scored_hypothesis(
    hypothesis_id: str, hypothesis: Hypothesis, confidence: float, weights: Weights, citations: CitationRegistry
) -> ScoredHypothesis:
    def get_evidence_ids(outcome: Outcome) -> list[str]:
        return [evidence for check in hypothesis.checks if check.outcome is outcome for evidence in check.evidence]

    has_refuted_check = any(check.outcome is Outcome.REFUTED for check in hypothesis.checks)
    if hypothesis.fate is HypothesisOutcome.DISPROVED or (
        has_refuted_check and confidence < MIN_HYPOTHESIS_PROBABILITY
    ):
        status = HypothesisStatus.RULED_OUT
    else:
        status = (
            HypothesisStatus.CONFIRMED
            if confidence >= MIN_CONFIRMED_CONFIDENCE and hypothesis.fate is HypothesisOutcome.SURVIVED
            else HypothesisStatus.POSSIBLE
        )
    return ScoredHypothesis(
        id=hypothesis_id,
        component=hypothesis.component,
        mechanism=hypothesis.mechanism,
        category=hypothesis.mechanism.category,
        claim=hypothesis.claim,
        detail=hypothesis.detail,
        confidence=confidence,
        status=status,
        fate=hypothesis.fate,
        evidence_for=citations.register_citations((*hypothesis.trigger_evidence, *get_evidence_ids(Outcome.HELD))),
        evidence_against=citations.register_citations(
            evidence for evidence in get_evidence_ids(Outcome.REFUTED) if evidence not in hypothesis.trigger_evidence
        ),
        checks=tuple(
            check.model_copy(update={"evidence": citations.register_citations(check.evidence)})
            for check in hypothesis.checks
        ),
        dimensions=compute_dimension_scores(hypothesis.terms, weights),
        chain=hypothesis.chain,
        next_step=hypothesis.next_step,
        trigger=hypothesis.trigger
        and hypothesis.trigger.model_copy(
            update={"evidence": citations.register_citations(hypothesis.trigger.evidence)}
        ),
        scope=hypothesis.scope,
    )


def is_near_equal(hypothesis: ScoredHypothesis, top_hypothesis: ScoredHypothesis) -> bool:
    is_competitor = hypothesis is not top_hypothesis and hypothesis.status is not HypothesisStatus.RULED_OUT
    return is_competitor and hypothesis.confidence >= NEAR_EQUAL_RATIO * top_hypothesis.confidence


def _build_suspects(
    ranking: list[RankedCandidate], history_priors: HistoryPriors, retained_fraction: float, cause: Hypothesis | None
) -> tuple[Suspect, ...]:
    best_by_component: dict[str, RankedCandidate] = {}
    for entry in sorted(ranking, key=lambda entry: cause is None or entry.candidate.key != cause.key):
        best_by_component.setdefault(entry.candidate.component, entry)
    suspects = []
    for component, entry in best_by_component.items():
        mechanism, history_probability = history_priors.get(component, (entry.candidate.mechanism, 0))
        if history_probability <= entry.component_probability or (cause and cause.component == component):
            mechanism = entry.candidate.mechanism
        suspects.append((entry.component_probability + history_probability, component, mechanism))
    return tuple(
        Suspect(component=component, mechanism=mechanism, probability=round_down(probability * retained_fraction))
        for probability, component, mechanism in sorted(suspects, key=lambda suspect: -suspect[0])[:MAX_SUSPECT_COUNT]
    )


def round_down(probability: float) -> float:
    """Round `probability` down to four decimals, so that a sum of rounded values never exceeds one."""
    return math.floor(probability * 10_000) / 10_000

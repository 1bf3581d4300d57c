"""Adjust candidate priors from past incidents, and add their causes as candidates. All checks still apply."""

from collections.abc import Sequence

from ruleout.model.hypothesis import Candidate, Cause, ScoreTerm
from ruleout.model.lesson import MIN_PRECEDENT_FRACTION, Precedent
from ruleout.model.mechanisms import MechanismId
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.reasoner.evaluation import evaluate_cause


def apply_precedents(
    findings: FindingsIndex, candidates: tuple[Candidate, ...], precedents: Sequence[Precedent]
) -> tuple[Candidate, ...]:
    if not precedents:
        return candidates
    proposed_keys = {candidate.key for candidate in candidates}
    previous_causes = [
        Cause(component=precedent.component, mechanism=mechanism)
        for precedent in precedents
        for mechanism in _list_previous_mechanisms(precedent)
        if (precedent.component, mechanism) not in proposed_keys
        if findings.get_signals(precedent.component) or precedent.component in findings.graph
    ]
    added_candidates = (Candidate.model_validate(dict(evaluate_cause(findings, cause))) for cause in previous_causes)
    precedents_by_component = {precedent.component: precedent for precedent in precedents}
    return tuple(
        _add_precedent_terms(candidate, precedents_by_component.get(candidate.component))
        for candidate in (*candidates, *added_candidates)
    )


def _list_previous_mechanisms(precedent: Precedent) -> list[MechanismId]:
    frequent_mechanisms = {
        name for name, fraction in precedent.mechanisms.items() if fraction >= MIN_PRECEDENT_FRACTION
    }
    return sorted(frequent_mechanisms.union(precedent.hidden))


def _add_precedent_terms(candidate: Candidate, precedent: Precedent | None) -> Candidate:
    if precedent is None:
        return candidate
    precedent_terms = {ScoreTerm.PAST_FALSE_POSITIVE: precedent.misleading}
    if not candidate.is_refuted:
        precedent_terms[ScoreTerm.PRECEDENT] = precedent.mechanisms.get(candidate.mechanism, 0)
    return candidate.model_copy(
        update={"terms": candidate.terms | {term: value for term, value in precedent_terms.items() if value > 0}}
    )

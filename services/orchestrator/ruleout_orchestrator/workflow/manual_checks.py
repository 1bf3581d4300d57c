"""Applies the outcomes that users enter for unresolved checks. Each is cited like any other evidence."""

from collections.abc import Iterable

from ruleout.messages import Acted
from ruleout.model.evidence import Evidence, compute_evidence_id
from ruleout.model.hypothesis import Check, Hypothesis, Outcome, ScoreTerm
from ruleout.model.user_actions import SetCheckOutcome

USER_CONFIRMED_TERMS = {
    ScoreTerm.ANOMALY_SCORE: 0.8,
    ScoreTerm.RELATIVE_MAGNITUDE: 0.5,
    ScoreTerm.COVERAGE: 0.5,
    ScoreTerm.IMPACT: 0.5,
    ScoreTerm.BASE_RATE: 0.5,
}
"""Terms for a hypothesis that no data triggered: a strong anomaly, and neutral values for the other terms."""
HELD_CHECK_INCREMENT = 0.25
FAILED_CHECK_INCREMENT = 0.5


def apply_manual_checks(hypothesis: Hypothesis, action_events: Iterable[Acted]) -> Hypothesis:
    """Return `hypothesis` with the outcomes in `action_events` applied. Checks that the data resolved are unchanged."""
    for event in action_events:
        if isinstance(event.act, SetCheckOutcome) and event.act.cause.key == hypothesis.key:
            for check in hypothesis.checks:
                if check.prediction == event.act.prediction and check.is_unresolved:
                    hypothesis = _apply_manual_check(hypothesis, check, event.act, event.by)
    return hypothesis


def _apply_manual_check(hypothesis: Hypothesis, check: Check, action: SetCheckOutcome, author: str) -> Hypothesis:
    finding = f"{author} says {'so' if action.held else 'not'}" + (f": {action.reason}" if action.reason else "")
    summary = f"{check.prediction}? {finding}"
    user_evidence = Evidence(
        id=compute_evidence_id(author, check.prediction, summary),
        summary=summary,
        source=author,
        query=check.prediction,
    )
    outcome = Outcome.HELD if action.held else Outcome.REFUTED
    resolved_check = check.model_copy(
        update={"outcome": outcome, "finding": finding, "evidence": (user_evidence.id, *check.evidence)}
    )
    checks = tuple(resolved_check if entry is check else entry for entry in hypothesis.checks)
    changes: dict[str, object] = {
        "checks": checks,
        "evidence": (*hypothesis.evidence, user_evidence),
        "terms": _compute_score_terms(hypothesis, check, action.held),
    }
    if not any(entry.is_unresolved and entry.decisive for entry in checks):
        changes["needs"] = tuple(requirement.model_copy(update={"decisive": False}) for requirement in hypothesis.needs)
    if hypothesis.is_default_candidate and action.held and check.decisive:
        changes |= {"is_default_candidate": False, "detail": summary, "trigger_evidence": (user_evidence.id,)}
    return hypothesis.model_copy(update=changes)


def _compute_score_terms(hypothesis: Hypothesis, check: Check, held: bool) -> dict[ScoreTerm, float]:
    terms = dict(hypothesis.terms)
    if held and hypothesis.is_default_candidate and check.decisive:
        terms |= USER_CONFIRMED_TERMS
    if held:
        term, increment = ScoreTerm.CORROBORATED, HELD_CHECK_INCREMENT
    else:
        term, increment = (
            (ScoreTerm.REFUTED, 1.0) if check.decisive else (ScoreTerm.COMPONENT_CHECKS_FAILED, FAILED_CHECK_INCREMENT)
        )
    return terms | {term: min(1.0, terms.get(term, 0) + increment)}

"""Text that all reports share."""

import re
from collections.abc import Iterable

from ruleout.model.hypothesis import Cause, Check, Outcome, Statement
from ruleout.model.incident import Mode
from ruleout.model.steering import AwaitedInput
from ruleout.model.verdict import HypothesisStatus, Result, ScoredHypothesis, Status

MIN_LIKELY_CONFIDENCE = 0.6
MIN_CANDIDATE_CONFIDENCE = 0.2

_WAITING_HEADLINES = {
    AwaitedInput.CHOICE: "Waiting for you to choose a hypothesis to test",
    AwaitedInput.DATA: "Waiting for data that Ruleout cannot reach",
}
_UNPRINTABLE_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")


def sanitize_text(text: str) -> str:
    """Return `text` as a single line, with control characters replaced by spaces."""
    return _UNPRINTABLE_PATTERN.sub(" ", text)


def format_percent(fraction: float) -> str:
    return "<1%" if 0 < fraction < 0.005 else f"{min(fraction, 0.99):.0%}" if fraction < 1 else "100%"


def format_headline(result: Result) -> str:
    if result.waiting_for:
        return _WAITING_HEADLINES[result.waiting_for]
    if result.mode is Mode.OBSERVE and result.status is Status.CONCLUDED and not result.hypotheses:
        return "Stopped at the evidence: no hypothesis was tested"
    if result.status is not Status.CONCLUDED:
        return f"{result.status.capitalize()}: {result.error}" if result.error else result.status.capitalize()
    top_hypothesis = result.top_hypothesis
    if top_hypothesis is None:
        if candidate := find_best_candidate(result):
            return f"No root cause is clear. Best lead ({format_percent(candidate.confidence)}): {candidate.claim}"
        return "No root cause found"
    if tied_hypotheses := [hypothesis for hypothesis in result.hypotheses if hypothesis.id in result.near_equal]:
        causes = " or ".join(
            f"{hypothesis.claim} ({format_percent(hypothesis.confidence)})"
            for hypothesis in (top_hypothesis, *tied_hypotheses)
        )
        return f"Near-equal causes: {causes}"
    onset_text = f", since {result.what.onset:%H:%M:%S} UTC" if result.what.onset else ""
    return (
        f"{format_certainty(top_hypothesis)} ({format_percent(top_hypothesis.confidence)}): "
        f"{top_hypothesis.claim}{onset_text}"
    )


def find_best_candidate(result: Result) -> ScoredHypothesis | None:
    """Return the top possible hypothesis if it reaches MIN_CANDIDATE_CONFIDENCE, for a result without a root cause."""
    candidate = next(
        (hypothesis for hypothesis in result.hypotheses if hypothesis.status is HypothesisStatus.POSSIBLE), None
    )
    return candidate if candidate and candidate.confidence >= MIN_CANDIDATE_CONFIDENCE else None


def get_headline_hypothesis(result: Result) -> ScoredHypothesis | None:
    """Return the hypothesis whose evidence is listed below the headline, or None."""
    return result.top_hypothesis or (find_best_candidate(result) if result.status is Status.CONCLUDED else None)


def format_identifier(identifier: str) -> str:
    return " ".join(word.upper() if word in ("cpu", "dns", "oom", "sre") else word for word in identifier.split("_"))


def format_cause(cause: Cause) -> str:
    return f"{format_identifier(cause.mechanism)} on {cause.component}"


def format_certainty(top_hypothesis: ScoredHypothesis) -> str:
    if top_hypothesis.confidence < MIN_LIKELY_CONFIDENCE:
        return "Possible cause"
    return "Cause" if top_hypothesis.status is HypothesisStatus.CONFIRMED else "Likely cause"


def list_reasons(result: Result) -> list[Statement]:
    """Return the statements to show below the headline."""
    top_hypothesis = result.top_hypothesis
    if top_hypothesis is None and (candidate := get_headline_hypothesis(result)) and candidate.evidence_for:
        other_symptoms = [symptom for symptom in result.what.symptoms if symptom.text != candidate.detail]
        return [_describe_trigger(candidate), *other_symptoms[:2]]
    if (
        top_hypothesis is None
        and result.incident.description
        and not (result.incident.service or result.where.unaffected)
    ):
        # A ticket has no baseline to compare with.
        return [*result.what.symptoms, *result.what.normal][:3]
    if top_hypothesis is None:
        no_anomaly_lines = (
            [Statement(text="Nothing in the data departs clearly from its baseline.")] if result.evidence else []
        )
        return list(result.what.symptoms[:3]) or no_anomaly_lines
    lines = [_describe_trigger(top_hypothesis)]
    path_symptoms = (
        symptom
        for symptom in result.what.symptoms
        if any(name in symptom.text for name in top_hypothesis.chain or [""])
    )
    lines += [symptom for symptom in path_symptoms if symptom.text != top_hypothesis.detail][:2]
    if len(top_hypothesis.chain) > 1:
        lines.append(Statement(text=f"Path to the alert: {' → '.join(top_hypothesis.chain)}"))
    return lines


def list_supporting_statements(hypothesis: ScoredHypothesis) -> list[Statement]:
    trigger_statements = [_describe_trigger(hypothesis)] if hypothesis.evidence_for else []
    statements = trigger_statements + _describe_checks(hypothesis, Outcome.HELD)
    return statements or [
        Statement(text=f"Nothing. Looked for this: {check.prediction}.") for check in hypothesis.checks[:1]
    ]


def list_opposing_statements(hypothesis: ScoredHypothesis) -> list[Statement]:
    statements = _describe_checks(hypothesis, Outcome.REFUTED)
    held_count = sum(check.outcome is Outcome.HELD for check in hypothesis.checks)
    if not statements and held_count:
        statements = [Statement(text=f"Looked for a contradiction in {held_count} of its predictions, and found none.")]
    open_checks = [check for check in hypothesis.checks if check.outcome in (Outcome.UNTESTED, Outcome.INCONCLUSIVE)]
    return statements + [
        Statement(text=f"Could not settle “{check.prediction}”: {check.finding}", evidence=check.evidence)
        for check in open_checks
    ]


def get_refuting_check(hypothesis: ScoredHypothesis) -> Check:
    """Return the check that ruled out `hypothesis`."""
    return max(
        (check for check in hypothesis.checks if check.outcome is Outcome.REFUTED), key=lambda check: check.decisive
    )


def list_ruled_out(result: Result) -> list[tuple[ScoredHypothesis, Check]]:
    """Return each ruled-out hypothesis with the check that refuted it."""
    return [
        (hypothesis, get_refuting_check(hypothesis))
        for hypothesis in filter_by_status(result, HypothesisStatus.RULED_OUT)
    ]


def filter_by_status(result: Result, status: HypothesisStatus) -> list[ScoredHypothesis]:
    return [hypothesis for hypothesis in result.hypotheses if hypothesis.status is status]


def build_page_url(result: Result, public_url: object) -> str | None:
    return f"{str(public_url).rstrip('/')}/investigations/{result.id}" if public_url else None


def format_citations(evidence_ids: Iterable[str]) -> str:
    return f"[{names}]" if (names := ", ".join(evidence_ids)) else ""


def _describe_trigger(hypothesis: ScoredHypothesis) -> Statement:
    return Statement(text=hypothesis.detail, evidence=hypothesis.evidence_for[:1])


def _describe_checks(hypothesis: ScoredHypothesis, outcome: Outcome) -> list[Statement]:
    return [
        Statement(
            text=f"{check.prediction}{'' if outcome is Outcome.HELD else '? No'}: {check.finding}",
            evidence=check.evidence,
        )
        for check in hypothesis.checks
        if check.outcome is outcome
    ]

"""Summarizes a verdict as short lines in priority order, so that a small context window drops the least important."""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest

from ruleout.llm.grounding import contains_name
from ruleout.llm.prompt import sanitize_line
from ruleout.llm.tokens import select_lines_within_budget
from ruleout.model.context import SimilarIncident
from ruleout.model.evidence import Evidence
from ruleout.model.hypothesis import Outcome
from ruleout.model.incident import Incident
from ruleout.model.verdict import ScoredHypothesis, Verdict

MAX_DIGEST_TOKENS = 2900
MAX_SUMMARY_LENGTH, MAX_QUOTE_LENGTH, MAX_DESCRIPTION_LENGTH = 200, 200, 1200
MAX_SIMILAR_COUNT = 3
MAX_BLIND_SPOT_COUNT = 3
MAX_CITATION_COUNT = 2


def format_evidence(evidence: Evidence, max_quote_length: int = MAX_QUOTE_LENGTH) -> str:
    quote = f" > {sanitize_line(evidence.quote, max_quote_length)}" if evidence.quote else ""
    return f"{evidence.id} {sanitize_line(evidence.summary, MAX_SUMMARY_LENGTH)}{quote}"


def format_hypothesis(hypothesis: ScoredHypothesis) -> str:
    refutation = next((check.finding for check in hypothesis.checks if check.outcome is Outcome.REFUTED), None)
    support = f"; for: {' '.join(hypothesis.evidence_for[:MAX_CITATION_COUNT])}" if hypothesis.evidence_for else ""
    rebuttal = f"; against: {refutation}" if refutation else ""
    return sanitize_line(
        (
            f"{hypothesis.id} {hypothesis.component} {hypothesis.mechanism}, "
            f"{hypothesis.status} at {hypothesis.confidence:.0%}{support}{rebuttal}"
        ),
        260,
    )


def build_outline(incident: Incident, verdict: Verdict) -> list[str]:
    """Return lines that describe the alert and the rule-based conclusions."""
    alert_time_text = f" at {incident.started_at:%H:%M:%S}" if incident.started_at else ""
    lines = [
        sanitize_line(
            f"Alert on {incident.service or 'an unknown service'}{alert_time_text}: {incident.title or ''}", 200
        )
    ]
    if verdict.what.onset:
        lines.append(f"Onset: {verdict.what.onset:%H:%M:%S}")
    lines.append(f"Root cause: {verdict.top_hypothesis.id if verdict.top_hypothesis else 'none found'}")
    return lines + [format_hypothesis(hypothesis) for hypothesis in verdict.hypotheses]


def map_evidence_components(verdict: Verdict) -> dict[str, str]:
    """Return the component by id of each hypothesis's first evidence, which may itself name only a pod or a probe."""
    return {
        hypothesis.evidence_for[0]: hypothesis.component
        for hypothesis in reversed(verdict.hypotheses)
        if hypothesis.evidence_for
    }


def build_digest(
    incident: Incident, verdict: Verdict, extra_lines: Iterable[str] = (), max_tokens: int = MAX_DIGEST_TOKENS
) -> list[str]:
    """Return prompt lines within `max_tokens`.

    `extra_lines` rank below each hypothesis's first evidence, above the rest.
    """
    evidence_by_id = {evidence.id: evidence for evidence in verdict.evidence}
    for evidence_id, component in map_evidence_components(verdict).items():
        if not contains_name(evidence_by_id[evidence_id].summary, component):
            evidence_by_id[evidence_id] = evidence_by_id[evidence_id].model_copy(
                update={"summary": f"{component}: {evidence_by_id[evidence_id].summary}"}
            )

    def format_citations(ids: Iterable[str | None]) -> Iterator[str]:
        return (format_evidence(evidence_by_id[evidence_id]) for evidence_id in ids if evidence_id in evidence_by_id)

    primary_ids = (
        evidence_id
        for hypothesis in verdict.hypotheses
        for evidence_id in (*hypothesis.evidence_for[:1], *hypothesis.evidence_against[:1])
    )
    secondary_ids = chain.from_iterable(zip_longest(*(hypothesis.evidence_for for hypothesis in verdict.hypotheses)))
    # A model may repeat an example to a user whose token is limited to the alerting service.
    similar_incidents = [
        similar for similar in verdict.similar if similar.component and similar.service == incident.service
    ]
    lines = chain(
        build_outline(incident, verdict),
        format_citations(primary_ids),
        [sanitize_line(f"Report: {incident.description}", MAX_DESCRIPTION_LENGTH)] if incident.description else (),
        (
            sanitize_line(f"Similar past case: {_format_similar_incident(similar)}", 260)
            for similar in similar_incidents[:MAX_SIMILAR_COUNT]
        ),
        (
            sanitize_line(f"Could not see: {blind_spot}", 160)
            for blind_spot in verdict.blind_spots[:MAX_BLIND_SPOT_COUNT]
        ),
        extra_lines,
        format_citations(evidence_id for symptom in verdict.what.symptoms for evidence_id in symptom.evidence),
        format_citations(secondary_ids),
        format_citations(evidence_by_id),
    )
    return select_lines_within_budget(dict.fromkeys(lines), max_tokens)


def list_conclusions(incident: Incident, verdict: Verdict) -> list[str]:
    """Return the statements that a model may repeat without citing evidence."""
    findings = (check.finding for hypothesis in verdict.hypotheses for check in hypothesis.checks if check.decisive)
    claims = (f"{hypothesis.claim} {hypothesis.next_step}" for hypothesis in verdict.hypotheses)
    names = (*verdict.where.affected, *verdict.where.unaffected, *(suspect.component for suspect in verdict.suspects))
    return [
        *build_outline(incident, verdict),
        *findings,
        *claims,
        *names,
        *verdict.blind_spots,
        incident.description or "",
    ]


def _format_similar_incident(incident: SimilarIncident) -> str:
    remedies = incident.pattern.remedies if incident.pattern else ()
    fix = next((f"Fixed by: {remedy.text}" for remedy in remedies if remedy.worked > remedy.failed), "")
    return (
        f"{incident.title or incident.service} was {incident.mechanism} on "
        f"{incident.component}. {incident.reason or ''} {fix}"
    )

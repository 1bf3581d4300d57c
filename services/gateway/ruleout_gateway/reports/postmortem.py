"""Render a draft of a blameless post-mortem. It names no person, and marks the parts that users must write."""

import re
from collections.abc import Sequence

from ruleout.model.feedback import Feedback
from ruleout.model.hypothesis import Cause, Statement
from ruleout.model.verdict import HypothesisStatus, Result, TimelineEntry
from ruleout_gateway.reports import message_text
from ruleout_gateway.reports.markdown import (
    escape_markdown,
    render_bullets,
    render_document,
    render_evidence_table,
    render_timeline,
)
from ruleout_gateway.reports.user_conclusion import UserConclusion, find_user_conclusion


def render_postmortem(result: Result, feedback: Sequence[Feedback] = ()) -> str:
    conclusion = find_user_conclusion(result, feedback)
    sections = {
        "Summary": _render_summary(result, conclusion),
        "Impact": _render_impact(result),
        "Timeline": render_timeline(
            sorted((*result.timeline, *_build_response_timeline(result)), key=lambda entry: entry.time)
        ),
        "Cause": _render_cause(result, conclusion.cause if conclusion else result.root_cause),
        "What was ruled out": render_bullets(
            Statement(text=f"{hypothesis.claim}: {check.finding}", evidence=check.evidence)
            for hypothesis, check in message_text.list_ruled_out(result)
        ),
        "Detection": _render_detection(result),
        "Resolution": _render_resolution(feedback),
        "What we learned": [_format_placeholder("what went well, what went badly, and where luck helped")],
        "Action items": _render_action_items(result, feedback),
        "Evidence": render_evidence_table(result),
    }
    opening_lines = [
        f"# Post-mortem: {escape_markdown(result.title)}",
        "",
        f"Draft from investigation {escape_markdown(result.id)}, "
        f"revision {result.revision}. This review is blameless: it asks "
        "how the system allowed the failure, and assumes that everyone did their best with what they knew.",
    ]
    return _redact_user_names(render_document(opening_lines, sections), {record.by for record in result.acts})


def _redact_user_names(text: str, user_names: set[str]) -> str:
    """Replace `user_names` where evidence credits a user for pasted data or a check outcome.

    Other occurrences are kept, because they may be service names.
    """
    for name in (re.escape(escape_markdown(user_name)) for user_name in user_names):
        text = re.sub(rf"(?<=pasted by ){name}(?![\w-])|\b{name}(?= says )|(?<=\| ){name}(?= \|)", "a responder", text)
    return text


def _render_summary(result: Result, conclusion: UserConclusion | None) -> list[str]:
    started_at = result.what.onset or result.incident.started_at or result.created_at
    if conclusion is None:
        finding = f"{message_text.format_headline(result)}. No responder has confirmed this."
    elif conclusion.cause:
        finding = f"Responders confirmed the cause: {message_text.format_cause(conclusion.cause)}."
    else:
        finding = (
            "Responders found it a false alarm." if conclusion.false_alarm else "Responders rejected Ruleout's verdict."
        )
    subject = result.incident.service or "the system"
    return [escape_markdown(f"Trouble with {subject} was seen from {started_at:%Y-%m-%d %H:%M:%S} UTC. {finding}")]


def _render_impact(result: Result) -> list[str]:
    affected = escape_markdown(", ".join(result.where.affected)) or "none seen"
    closing_lines = [
        "",
        f"Affected services: {affected}",
        "",
        _format_placeholder("how many users or requests were hurt, and for how long"),
    ]
    return render_bullets(result.what.symptoms) + closing_lines


def _build_response_timeline(result: Result) -> list[TimelineEntry]:
    """Return timeline entries for the response. An escalation's text is omitted, because its owner may be a person."""
    return [
        TimelineEntry(time=result.created_at, text="The investigation began"),
        *(
            TimelineEntry(
                time=record.at, text=f"A responder {'escalated' if record.act == 'escalate' else record.text}"
            )
            for record in result.acts
        ),
    ]


def _render_cause(result: Result, cause: Cause | None) -> list[str]:
    candidates = (hypothesis for hypothesis in result.hypotheses if hypothesis.status is not HypothesisStatus.RULED_OUT)
    hypothesis = next((candidate for candidate in candidates if cause and candidate.key == cause.key), None)
    if hypothesis is None:
        return [_format_placeholder("how the failure came about; the evidence below does not show it")]
    path = f" It reached the alert by {' → '.join(hypothesis.chain)}." if len(hypothesis.chain) > 1 else ""
    factors = render_bullets(result.contributing_factors) if hypothesis is result.top_hypothesis else []
    return [
        escape_markdown(f"{hypothesis.claim}.{path}"),
        "",
        *render_bullets(message_text.list_supporting_statements(hypothesis)),
        *(["", "What made it worse:", "", *factors] if factors else []),
        "",
        _format_placeholder("what set it off, and why the system had no defence against it"),
    ]


def _render_detection(result: Result) -> list[str]:
    onset, alert_time = result.what.onset, result.incident.started_at
    if not (onset and alert_time and onset <= alert_time):
        return [_format_placeholder("how the trouble was noticed, and how soon")]
    minutes, seconds = divmod(round((alert_time - onset).total_seconds()), 60)
    return [f"The alert fired {f'{minutes} min ' if minutes else ''}{seconds} s after the first sign in the data."]


def _render_resolution(feedback: Sequence[Feedback]) -> list[str]:
    outcomes: dict[str, bool | None] = {}
    for entry in feedback:
        if (fix := entry.fix or next(reversed(outcomes), None)) and (entry.fix or entry.fix_worked is not None):
            outcomes[fix] = entry.fix_worked
    outcome_labels = {True: "worked", False: "did not work", None: "outcome not recorded"}
    lines = [f"- {escape_markdown(fix)} ({outcome_labels[worked]})" for fix, worked in outcomes.items()]
    minutes = [entry.minutes_to_resolve for entry in feedback if entry.minutes_to_resolve is not None]
    return (lines or [_format_placeholder("what ended the incident")]) + [
        f"- Resolved after {duration:g} minutes" for duration in minutes[-1:]
    ]


def _render_action_items(result: Result, feedback: Sequence[Feedback]) -> list[str]:
    items = [
        *(f"Close a blind spot: {blind_spot}" for blind_spot in result.blind_spots),
        *(f"Remove an amplifier: {factor.text}" for factor in result.contributing_factors),
        *(f"Make this clue easier to see: {clue}" for entry in feedback for clue in entry.missed_clues),
    ]
    return [
        *(f"- [ ] {escape_markdown(item)}" for item in items),
        "",
        _format_placeholder("what would keep this from happening again"),
    ]


def _format_placeholder(question: str) -> str:
    return f"*To be written: {question}.*"

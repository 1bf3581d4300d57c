"""The full report. Its `##` sections and their order are a public contract."""

import re
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote

from ruleout.model.hypothesis import Dimension, Statement
from ruleout.model.verdict import Result, TimelineEntry
from ruleout_gateway.reports import message_text, steering
from ruleout_gateway.reports.alerts import build_alert_sections
from ruleout_gateway.reports.context import build_context_sections
from ruleout_gateway.reports.experts import build_expert_sections
from ruleout_gateway.reports.message_text import format_citations, format_percent, sanitize_text
from ruleout_gateway.reports.system_model import list_system_lines

# An underscore inside a word is not emphasis, and is common in metric names. A colon or a dot is escaped only where it
# would start a link.
_MARKUP_PATTERN = re.compile(r"[\\`*\[\]<>|~&@$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )")


def render_markdown_report(result: Result) -> str:
    sections = {
        "Timeline": render_timeline(result.timeline),
        "Hypotheses considered": _render_hypothesis_table(result),
        "Evidence evaluation": _render_evidence_evaluation(result),
        "Ruled-out hypotheses": _render_ruled_out(result),
        "Primary root cause": _render_root_cause(result),
        "Contributing factors": render_bullets(result.contributing_factors),
        "Remaining uncertainty": [f"- {escape_markdown(text)}" for text in (*result.blind_spots, *result.warnings)],
        "Confidence summary": _render_confidence(result),
        **{title: render_bullets(lines) for title, lines in build_context_sections(result).items()},
        "Evidence": render_evidence_table(result),
    }
    steering_sections = {
        "Choices": [
            f"- {escape_markdown(steering.format_choice(number, choice))}"
            for number, choice in enumerate(result.choices, 1)
        ],
        "Next steps": _render_items(steering.list_next_steps(result)),
        "Data needed": _render_items(map(steering.describe_request, result.open_requests)),
        "What people did": [f"- {escape_markdown(text)}" for text in steering.list_user_actions(result)],
    }
    sections |= {title: body for title, body in steering_sections.items() if body}
    further_sections = build_expert_sections(result) | build_alert_sections(result)
    sections |= {title: render_bullets(statements) for title, statements in further_sections.items()}
    if result.system and result.system.components:
        sections["System model"] = [f"- {escape_markdown(line)}" for line in list_system_lines(result.system)]
    lines = [
        f"# {escape_markdown(result.title)}",
        "",
        f"**{escape_markdown(message_text.format_headline(result))}**",
        "",
    ]
    if override_text := steering.describe_override(result):
        lines += [f"**{escape_markdown(override_text)}.**", ""]
    lines += render_bullets(message_text.list_reasons(result))
    return render_document(lines, sections)


def render_document(opening_lines: Sequence[str], sections: Mapping[str, Sequence[str]]) -> str:
    lines = list(opening_lines)
    for title, body in sections.items():
        lines += ["", f"## {title}", "", *(body or ["None found."])]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip() + "\n"


def render_timeline(entries: Iterable[TimelineEntry]) -> list[str]:
    return [f"- {entry.time:%Y-%m-%d %H:%M:%S} UTC: {_render_statement(entry)}" for entry in entries]


def _render_hypothesis_table(result: Result) -> list[str]:
    return _render_table(
        ("Id", "Hypothesis", "Category", *(dimension.capitalize() for dimension in Dimension)),
        [
            (
                hypothesis.id,
                hypothesis.claim,
                hypothesis.category,
                *(f"{hypothesis.dimensions[dimension]:.1f}" for dimension in Dimension),
            )
            for hypothesis in result.hypotheses
        ],
    )


def _render_evidence_evaluation(result: Result) -> list[str]:
    lines = []
    for hypothesis in result.hypotheses:
        lines += [
            f"### {hypothesis.id}: {escape_markdown(hypothesis.claim)}",
            "",
            "For:",
            "",
            *render_bullets(message_text.list_supporting_statements(hypothesis)),
            "",
        ]
        lines += ["Against:", "", *render_bullets(message_text.list_opposing_statements(hypothesis)), ""]
    return lines


def _render_ruled_out(result: Result) -> list[str]:
    return render_bullets(
        Statement(
            text=f"{hypothesis.id}, {hypothesis.claim}. Predicted: {check.prediction}. Found: {check.finding}.",
            evidence=check.evidence,
        )
        for hypothesis, check in message_text.list_ruled_out(result)
    )


def _render_root_cause(result: Result) -> list[str]:
    top_hypothesis, scope = result.top_hypothesis, result.where
    explanation = Statement(text="Not known: no hypothesis is both standing and likely enough.")
    if top_hypothesis:
        chain = f" Causal chain: {' → '.join(top_hypothesis.chain)}." if len(top_hypothesis.chain) > 1 else ""
        explanation = Statement(
            text=f"{top_hypothesis.claim} ({top_hypothesis.mechanism}). {top_hypothesis.detail}.{chain}",
            evidence=top_hypothesis.evidence_for,
        )
    lines = [f"**Why:** {_render_statement(explanation)}", ""]
    if top_hypothesis and (trigger := top_hypothesis.trigger):
        lines += [f"**Trigger:** {_render_statement(Statement(text=trigger.summary, evidence=trigger.evidence))}", ""]
    lines += ["**What:**", "", *render_bullets((*result.what.symptoms, *result.what.normal))]
    for label, names in (("Affected", scope.affected), ("Unaffected", scope.unaffected)):
        lines += ["", f"**{label}:** {escape_markdown(', '.join(names)) or 'none seen'}"]
    return lines + (["", f"**Next step:** {escape_markdown(top_hypothesis.next_step)}"] if top_hypothesis else [])


def _render_confidence(result: Result) -> list[str]:
    rows = [
        (
            f"{hypothesis.id}: {hypothesis.claim}",
            hypothesis.status.replace("_", " "),
            format_percent(hypothesis.confidence),
        )
        for hypothesis in result.hypotheses
    ]
    lines = _render_table(
        ("Share", "Status", "Confidence"), [*rows, ("Uncertainty", "", format_percent(result.uncertainty))]
    )
    penalty_lines = [
        f"- {format_percent(penalty.cost)}: {escape_markdown(penalty.reason)}"
        for penalty in result.penalties
        if penalty.cost
    ]
    return lines + (["", "Of the uncertainty, poor data accounts for:", "", *penalty_lines] if penalty_lines else [])


def render_evidence_table(result: Result) -> list[str]:
    linked_evidence = (
        evidence for evidence in result.evidence if (evidence.link or "").startswith(("http://", "https://"))
    )
    links = [f"[{evidence.id}]({quote(evidence.link or '', safe=':/?#=&%$,;+@!')})" for evidence in linked_evidence]
    table = _render_table(
        ("Id", "Finding", "Source", "Query", "Window (UTC)"),
        [
            (
                evidence.id,
                f"{evidence.summary}: “{evidence.quote}”" if evidence.quote else evidence.summary,
                evidence.source,
                evidence.query,
                f"{evidence.start:%Y-%m-%d %H:%M:%S} to {evidence.end:%H:%M:%S}"
                if evidence.start and evidence.end
                else "",
            )
            for evidence in result.evidence
        ],
    )
    return [*table, "", f"Open in the source: {' · '.join(links)}"] if links else table


def _render_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    lines = [header, ["---"] * len(header), *([escape_markdown(cell) for cell in row] for row in rows)]
    return [f"| {' | '.join(cells)} |" for cells in lines] if rows else []


def _render_items(items: Iterable[steering.ActionItem]) -> list[str]:
    """Render `items` as a list. Commands are indented code blocks, because their text could close a fence."""
    lines = []
    for item in items:
        lines += [
            f"- {escape_markdown(item.text)}",
            *(["", f"      {sanitize_text(item.command)}", ""] if item.command else []),
        ]
    return lines


def render_bullets(statements: Iterable[Statement]) -> list[str]:
    return [f"- {_render_statement(statement)}" for statement in statements]


def _render_statement(statement: Statement) -> str:
    return f"{escape_markdown(statement.text)} {format_citations(statement.evidence)}".rstrip()


def escape_markdown(text: str) -> str:
    return _MARKUP_PATTERN.sub(r"\\\g<0>", sanitize_text(text).strip())

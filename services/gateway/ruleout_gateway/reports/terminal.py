"""Render a result for the terminal, verdict first. All content is `Text`, so that nothing is parsed as markup."""

from collections.abc import Iterable, Sequence
from shlex import quote

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ruleout.model.hypothesis import Statement
from ruleout.model.steering import AwaitedInput
from ruleout.model.verdict import HypothesisStatus, Result
from ruleout_gateway.reports import steering
from ruleout_gateway.reports.alerts import build_alert_sections
from ruleout_gateway.reports.context import build_context_sections
from ruleout_gateway.reports.experts import build_expert_sections
from ruleout_gateway.reports.message_text import (
    filter_by_status,
    format_citations,
    format_headline,
    format_percent,
    get_headline_hypothesis,
    list_reasons,
    list_ruled_out,
    sanitize_text,
)
from ruleout_gateway.reports.steering import ActionItem


def render_terminal_report(result: Result, *, evidence: bool = False) -> RenderableType:
    headline_hypothesis = get_headline_hypothesis(result)
    possible_hypotheses = [
        hypothesis
        for hypothesis in filter_by_status(result, HypothesisStatus.POSSIBLE)
        if hypothesis is not headline_hypothesis and hypothesis.evidence_for
    ]
    sections = {
        "Also possible": [
            Statement(
                text=f"{hypothesis.claim} ({format_percent(hypothesis.confidence)})",
                evidence=hypothesis.evidence_for[:1],
            )
            for hypothesis in possible_hypotheses
        ],
        "Made worse by": list(result.contributing_factors),
        "Ruled out": [
            Statement(text=f"{hypothesis.claim} — {check.finding}", evidence=check.evidence)
            for hypothesis, check in list_ruled_out(result)
        ],
        **build_expert_sections(result),
        **build_context_sections(result),
        **(build_alert_sections(result) if evidence else {}),
        "Could not see": [Statement(text=text) for text in result.blind_spots],
        "Open checks": [
            Statement(text=text) for text in steering.list_open_checks(result) if evidence or result.waiting_for
        ],
        "People": [Statement(text=text) for text in steering.list_user_actions(result)],
        "Warnings": [Statement(text=text) for text in result.warnings],
    }
    parts: list[RenderableType] = [
        Text(sanitize_text(format_headline(result)), "bold green" if result.top_hypothesis else "bold yellow"),
        *_render_statements(list_reasons(result)),
    ]
    parts += _render_action_items(result, show_all=evidence)
    for title, statements in sections.items():
        if statements:
            parts += [Text(title, "bold"), *_render_statements(statements)]
    if evidence and result.evidence:
        parts += [Text("Evidence", "bold"), _render_evidence(result)]
    evidence_hint = "" if evidence else f" · evidence: ruleout show {result.id}"
    parts.append(
        Text(f"{sanitize_text(result.title)} · uncertainty {format_percent(result.uncertainty)}{evidence_hint}", "dim")
    )
    return Group(*parts)


def render_result_table(results: Sequence[Result]) -> RenderableType:
    table = Table("Id", "Opened (UTC)", "Title", "Answer", box=None, header_style="bold")
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    for result in results:
        cause = result.root_cause
        answer = (
            f"{cause.component}: {cause.mechanism} ({format_percent(cause.confidence)})"
            if cause
            else format_headline(result)
        )
        table.add_row(
            result.id,
            f"{result.created_at:%Y-%m-%d %H:%M}",
            Text(sanitize_text(result.title)),
            Text(sanitize_text(answer)),
        )
    return table


def _render_action_items(result: Result, *, show_all: bool) -> list[RenderableType]:
    """Render choices, next steps and data requests.

    Unless `show_all` is true, show only the first step, which is read-only, and the most important request.
    """
    steer_command, steps = f"ruleout steer {result.id}", steering.list_next_steps(result)
    choices = [ActionItem(steering.format_choice(number, choice)) for number, choice in enumerate(result.choices, 1)]
    data_requests = (
        result.open_requests
        if show_all
        else steering.select_important_requests(result)[: None if result.waiting_for else 1]
    )
    requests = [steering.describe_request(request) for request in data_requests]
    if choices:
        choices.append(ActionItem("Choose by number, or test them all with `proceed`:", f"{steer_command} choose 1"))
    if requests:
        requests.append(
            ActionItem(
                "Pipe the output into this, or use `skip`:", f"{steer_command} supply {quote(data_requests[0].id)}"
            )
        )
    sections = {
        "Overruled": [ActionItem(text) for text in [steering.describe_override(result)] if text],
        "Choices": choices if result.waiting_for is AwaitedInput.CHOICE else [],
        "Next step": steps if show_all else steps[:1],
        "Data needed": requests,
    }
    parts: list[RenderableType] = []
    for title, items in sections.items():
        parts += [Text(title, "bold")] if items else []
        for item in items:
            parts += _render_statements([Statement(text=item.text)])
            # Do not wrap: a command must stay valid when it is copied.
            parts += (
                [Text(f"    {sanitize_text(item.command)}", "cyan", no_wrap=True, overflow="ignore")]
                if item.command
                else []
            )
    return parts


def _render_statements(statements: Iterable[Statement]) -> list[RenderableType]:
    grid = _create_indented_grid(1)
    for statement in statements:
        grid.add_row(
            "",
            Text.assemble(sanitize_text(statement.text), (f" {format_citations(statement.evidence)}".rstrip(), "dim")),
        )
    return [grid] if grid.rows else []


def _render_evidence(result: Result) -> Table:
    grid = _create_indented_grid(2)
    for evidence in result.evidence:
        quote = f"\n> {sanitize_text(evidence.quote)}" if evidence.quote else ""
        source_text = f"\n{sanitize_text(evidence.source)}: {sanitize_text(evidence.query)}" + (
            f"\n{sanitize_text(evidence.link)}" if evidence.link else ""
        )
        grid.add_row(
            "", Text(evidence.id, "cyan"), Text.assemble(sanitize_text(evidence.summary), quote, (source_text, "dim"))
        )
    return grid


def _create_indented_grid(column_count: int) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(width=1)
    for _ in range(column_count):
        grid.add_column(overflow="fold")
    return grid

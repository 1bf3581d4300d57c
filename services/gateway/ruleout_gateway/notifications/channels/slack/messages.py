"""Build the messages that Ruleout posts in Slack."""

from collections.abc import Iterator, Sequence

from ruleout.model.base import FrozenModel
from ruleout.model.consultation import QuestionAnswer
from ruleout.model.hypothesis import Cause, Statement
from ruleout.model.steering import AwaitedInput, Escalation
from ruleout.model.user_actions import (
    ChooseHypothesis,
    ConfirmAspect,
    Escalate,
    Resume,
    ReviewOutcome,
    ReviewVerdict,
    SkipRequest,
    SuggestHypothesis,
    UserAction,
    VerdictAspect,
)
from ruleout.model.verdict import HypothesisStatus, Result, Status
from ruleout_gateway.notifications.channels.slack import blocks
from ruleout_gateway.notifications.channels.slack.blocks import (
    Block,
    SlackMessage,
    build_bullets,
    build_code_block,
    build_line,
    build_rich_text,
)
from ruleout_gateway.reports import message_text, steering

MAX_LINE_COUNT = 4
MAX_REQUEST_COUNT = 2
MAX_UNTESTED_COUNT = 3
MAX_HEADLINE_LENGTH = 700


class ButtonPayload(FrozenModel):
    """A button's value. If `act` is None, the button requests the alternatives."""

    investigation: str
    act: UserAction | None = None


def build_incident_message(result: Result, progress: str | None, page_url: str | None) -> SlackMessage:
    """Build the investigation's main message, which is edited as the investigation progresses."""
    headline = progress if result.status is Status.RUNNING and progress else message_text.format_headline(result)
    override_text = steering.describe_override(result)
    opening_blocks = [
        blocks.build_header(result.title),
        build_rich_text(
            *([build_line(override_text, bold=True)] if override_text else []),
            *([build_line(f"Merged into the incident {result.merged_into.id}")] if result.merged_into else []),
            build_line(headline, bold=True, max_length=MAX_HEADLINE_LENGTH),
            *([build_line(f"Revising: {progress}")] if result.revising and progress else []),
            *build_bullets(_format_statements(message_text.list_reasons(result)), MAX_LINE_COUNT),
        ),
    ]
    body = [
        *opening_blocks,
        *_build_choice_blocks(result),
        *_build_request_blocks(result),
        *_build_next_step_blocks(result),
        *_build_finding_blocks(result),
    ]
    return blocks.build_message(
        f"{headline} ({result.title})", body, [*_build_control_blocks(result), _build_footer(result, page_url)]
    )


def build_alternatives_message(result: Result, page_url: str | None) -> SlackMessage:
    """Build a message that lists the other tested hypotheses and the untested suspects."""
    body = [build_rich_text(build_line("Alternatives", bold=True))]
    for hypothesis in (hypothesis for hypothesis in result.hypotheses if hypothesis is not result.top_hypothesis):
        status_text = (
            "ruled out"
            if hypothesis.status is HypothesisStatus.RULED_OUT
            else message_text.format_percent(hypothesis.confidence)
        )
        statements = [
            *message_text.list_supporting_statements(hypothesis)[:1],
            *message_text.list_opposing_statements(hypothesis)[:1],
        ]
        review = ReviewVerdict(
            decision=ReviewOutcome.MODIFY, component=hypothesis.component, mechanism=hypothesis.mechanism
        )
        body.append(
            build_rich_text(
                build_line(f"{hypothesis.id}: {hypothesis.claim} ({status_text})"),
                *build_bullets(_format_statements(statements), MAX_LINE_COUNT),
            )
        )
        body += blocks.build_button_row(_build_action_button(result, "This was the cause", review))
    tested_keys = {hypothesis.key for hypothesis in result.hypotheses}
    for suspect in [suspect for suspect in result.suspects if suspect.key not in tested_keys][:MAX_UNTESTED_COUNT]:
        text = (
            f"Not tested: {suspect.mechanism} on {suspect.component} "
            f"({message_text.format_percent(suspect.probability)})"
        )
        body += _build_candidate_blocks(result, text, SuggestHypothesis(**_get_cause_fields(suspect)))
    if len(body) == 1:
        body.append(build_rich_text(build_line("There are none. Add one with: suggest COMPONENT MECHANISM")))
    return blocks.build_message("Alternatives", body, [_build_footer(result, page_url)])


def build_escalation_message(
    result: Result, escalation: Escalation, slack_id: str | None, page_url: str | None
) -> SlackMessage:
    text = f"{escalation.by} escalated {escalation.component or 'this incident'} to {escalation.owner}" + (
        f": {escalation.reason}" if escalation.reason else ""
    )
    details = [
        result.title,
        message_text.format_headline(result),
        *_format_statements(message_text.list_reasons(result)),
    ]
    block = build_rich_text(
        build_line(text, *([blocks.build_mention(slack_id)] if slack_id else []), bold=True),
        *build_bullets(details, MAX_LINE_COUNT),
    )
    return blocks.build_message(text, [block], [_build_footer(result, page_url)])


def build_answer_message(answer: QuestionAnswer) -> SlackMessage:
    lines = [
        build_line(text, max_length=blocks.MAX_VALUE_LENGTH) for text in answer.answer.splitlines() if text.strip()
    ]
    details = [f"{evidence.id}: {evidence.summary}" for evidence in answer.evidence]
    return blocks.build_message(
        answer.answer, [*map(build_rich_text, lines), *map(build_rich_text, build_bullets(details, MAX_LINE_COUNT))]
    )


def _build_choice_blocks(result: Result) -> Iterator[Block]:
    for number, choice in enumerate(result.choices if result.waiting_for is AwaitedInput.CHOICE else (), 1):
        yield from _build_candidate_blocks(
            result, steering.format_choice(number, choice), ChooseHypothesis(**_get_cause_fields(choice))
        )


def _build_candidate_blocks(result: Result, text: str, user_action: UserAction) -> list[Block]:
    return [
        build_rich_text(build_line(text)),
        *blocks.build_button_row(_build_action_button(result, "Investigate this one", user_action)),
    ]


def _build_request_blocks(result: Result) -> Iterator[Block]:
    for request in steering.select_important_requests(result)[:MAX_REQUEST_COUNT]:
        instructions = build_line(f"Run this, and reply with “supply {request.id}” and its output in a code block.")
        yield build_rich_text(
            build_line("Data needed", bold=True),
            build_line(steering.describe_request(request).text),
            instructions,
            build_code_block(request.command),
        )
        yield from blocks.build_button_row(_build_action_button(result, "Skip", SkipRequest(request=request.id)))


def _build_next_step_blocks(result: Result) -> Iterator[Block]:
    """Yield all steps in a single block, so that truncation never separates a step from its rollback."""
    if items := steering.list_next_steps(result):
        parts = [
            part
            for item in items
            for part in (build_line(item.text), *([build_code_block(item.command)] if item.command else []))
        ]
        yield build_rich_text(build_line("Next steps (Ruleout runs none)", bold=True), *parts)


def _build_finding_blocks(result: Result) -> Iterator[Block]:
    for title, lines in {
        "Ruled out": [
            f"{hypothesis.claim}: {check.finding}" for hypothesis, check in message_text.list_ruled_out(result)
        ],
        "Could not see": result.blind_spots,
        "People": steering.list_user_actions(result)[::-1],
        "Evidence": [f"{evidence.id}: {evidence.summary}" for evidence in result.evidence],
    }.items():
        if lines:
            yield build_rich_text(build_line(title, bold=True), *build_bullets(lines, MAX_LINE_COUNT))


def _build_control_blocks(result: Result) -> list[Block]:
    if result.status is Status.WAITING:
        return blocks.build_button_row(_build_action_button(result, "Test them all", Resume()))
    if result.status is not Status.CONCLUDED:
        return []
    acceptance = ReviewVerdict(decision=ReviewOutcome.ACCEPT, revision=result.revision)
    confirmed_aspects = {confirmation.aspect for confirmation in result.confirmations}
    open_aspects = [aspect for aspect in VerdictAspect if aspect not in confirmed_aspects and result.root_cause]
    return [
        *blocks.build_button_row(
            *([_build_action_button(result, "Solved", acceptance, primary=True)] if result.root_cause else []),
            _build_action_button(
                result, "Not helpful", ReviewVerdict(decision=ReviewOutcome.REJECT, revision=result.revision)
            ),
            _build_action_button(result, "Alternatives", None),
            _build_action_button(result, "Escalate", Escalate()),
        ),
        *blocks.build_button_row(
            *(
                _build_action_button(result, f"Confirm {aspect}", ConfirmAspect(aspect=aspect))
                for aspect in open_aspects
            )
        ),
    ]


def _build_footer(result: Result, page_url: str | None) -> Block:
    incident = result.incident
    location = " in ".join(
        blocks.truncate_text(name, blocks.MAX_BUTTON_LABEL_LENGTH)
        for name in (incident.service, incident.namespace)
        if name
    )
    details = [
        location,
        f"{incident.started_at:%Y-%m-%d %H:%M} UTC" if incident.started_at else "",
        f"revision {result.revision}",
    ]
    text = " · ".join(filter(None, details))
    if page_url:
        return build_rich_text(build_line(f"{text} ·", blocks.build_link(page_url, "The full report")))
    return build_rich_text(build_line(f"{text} · The full report: ruleout show {result.id}"))


def _build_action_button(result: Result, label: str, user_action: UserAction | None, *, primary: bool = False) -> Block:
    value = ButtonPayload(investigation=result.id, act=user_action).model_dump_json(exclude_none=True)
    return blocks.build_button(label, label.lower().replace(" ", "_"), value, primary=primary)


def _get_cause_fields(cause: Cause) -> dict[str, str]:
    return {"component": cause.component, "mechanism": cause.mechanism}


def _format_statements(statements: Sequence[Statement]) -> list[str]:
    return [f"{statement.text} {message_text.format_citations(statement.evidence)}" for statement in statements]

"""Text about available and completed user actions, shared by all reports."""

from dataclasses import dataclass

from ruleout.model.advice import NextStep, Risk
from ruleout.model.steering import Choice, DataRequest, Importance
from ruleout.model.user_actions import ReviewOutcome
from ruleout.model.verdict import HypothesisStatus, Result
from ruleout_gateway.reports.message_text import format_percent

IMPORTANCE_DESCRIPTIONS = {
    Importance.DECISIVE: "The answer turns on it",
    Importance.USEFUL: "It would help",
    Importance.MINOR: "It would only rule out an unlikely rival",
}


@dataclass(frozen=True)
class ActionItem:
    """A sentence and an optional command for the reader to copy."""

    text: str
    command: str | None = None


def format_choice(number: int, choice: Choice) -> str:
    likelihood = f" ({format_percent(choice.likelihood)} that it is {choice.component})" if choice.likelihood else ""
    return f"{number}. {choice.claim}{likelihood}. {choice.detail}"


def describe_request(request: DataRequest) -> ActionItem:
    return ActionItem(
        f"{request.id}: {request.what}. {IMPORTANCE_DESCRIPTIONS[request.importance]}. {request.why}.", request.command
    )


def select_important_requests(result: Result) -> list[DataRequest]:
    return [request for request in result.open_requests if request.importance is not Importance.MINOR]


def describe_step(step: NextStep, *, include_undo: bool = True) -> list[ActionItem]:
    if step.risk is Risk.NONE:
        return [ActionItem(step.text, step.command)]
    rollback_item = ActionItem(f"Way back: {step.way_back}", step.undo if include_undo else None)
    return [ActionItem(f"{step.text} Risk: {step.risk}.", step.command), rollback_item]


def list_next_steps(result: Result) -> list[ActionItem]:
    """Return the next steps. A cause from an expert or a playbook has one sentence and no command."""
    if result.next_steps or not result.top_hypothesis or describe_override(result):
        return [item for step in result.next_steps for item in describe_step(step)]
    return [ActionItem(result.top_hypothesis.next_step)]


def describe_override(result: Result) -> str | None:
    """Return a sentence about the review that contradicts the current verdict, or None."""
    review, cause = result.review, result.root_cause
    if review is None:
        return None
    if review.cause and (cause is None or cause.key != review.cause.key):
        return f"{review.by} says that the cause is {review.cause.mechanism} on {review.cause.component}"
    if review.decision is ReviewOutcome.REJECT and review.revision == result.revision:
        return f"{review.by} rejected this verdict"
    return None


def list_open_checks(result: Result) -> list[str]:
    """Return the checks whose outcome a user can set, each prefixed with its hypothesis id and number."""
    return [
        f"{hypothesis.id} {number}: {check.prediction}? {check.finding}"
        for hypothesis in result.hypotheses
        for number, check in enumerate(hypothesis.checks, 1)
        if check.is_unresolved and hypothesis.status is not HypothesisStatus.RULED_OUT
    ]


def list_user_actions(result: Result) -> list[str]:
    return [
        f"{record.at:%H:%M:%S} {record.by} {record.text}" + (f": {record.reason}" if record.reason else "")
        for record in result.acts
    ]

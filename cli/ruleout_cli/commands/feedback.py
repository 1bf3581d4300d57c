"""`ruleout feedback`."""

from difflib import get_close_matches
from typing import Annotated

import typer
from pydantic import ValidationError

from ruleout.errors import InputError
from ruleout.model.feedback import NewFeedback
from ruleout.model.lesson import FeedbackReceipt
from ruleout.model.mechanisms import MechanismId
from ruleout_cli.client.protocol import RuleoutClient, find_investigation
from ruleout_cli.commands.options import InvestigationIdArgument, JsonOption
from ruleout_cli.commands.output import print_error
from ruleout_cli.commands.runner import run_with_client
from ruleout_gateway.reports.message_text import sanitize_text

ComponentOption = Annotated[str | None, typer.Option(metavar="NAME", help="The component that was the cause.")]
MechanismOption = Annotated[str | None, typer.Option(metavar="ID", help="How it failed, such as cpu_saturation.")]
FixOption = Annotated[str | None, typer.Option("--fix", help="What was done about it.")]
WorkedOption = Annotated[
    bool | None, typer.Option("--worked/--failed", help="Whether the fix helped.", show_default=False)
]
MinutesOption = Annotated[float | None, typer.Option(help="From the alert to recovery.")]
ReasonOption = Annotated[str | None, typer.Option(help="Why you chose this cause.")]


def submit_feedback(
    investigation: InvestigationIdArgument,
    component: ComponentOption = None,
    mechanism: MechanismOption = None,
    right: Annotated[bool, typer.Option("--right", help="The root cause was right.")] = False,
    wrong: Annotated[bool, typer.Option("--wrong", help="It was wrong, and the true cause is not known.")] = False,
    false_alarm: Annotated[bool, typer.Option("--false-alarm", help="Nothing was wrong.")] = False,
    fix: FixOption = None,
    worked: WorkedOption = None,
    minutes: MinutesOption = None,
    reason: ReasonOption = None,
    missed: Annotated[list[str] | None, typer.Option(help="A clue that was missed; may be repeated.")] = None,
    rating: Annotated[
        list[str] | None, typer.Option(metavar="[ASPECT=]1..5", help="Overall, or of accuracy, clarity or speed.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Record the true cause of an incident, what fixed it, and how Ruleout did."""
    judgements = [name for name, is_set in (("right", right), ("wrong", wrong), ("false_alarm", false_alarm)) if is_set]
    if len(judgements) > 1:
        raise InputError("give only one of --right, --wrong and --false-alarm")
    new_feedback = parse_feedback(
        mechanism,
        judgement=next(iter(judgements), None),
        component=component,
        fix=fix,
        fix_worked=worked,
        minutes_to_resolve=minutes,
        reason=reason,
        missed_clues=missed or (),
        ratings={aspect or "overall": stars for aspect, _, stars in (text.rpartition("=") for text in rating or ())},
    )

    async def send_feedback(client: RuleoutClient) -> FeedbackReceipt:
        return await client.submit_feedback((await find_investigation(client, investigation)).id, new_feedback)

    print_receipt(run_with_client(send_feedback), as_json)


def parse_feedback(mechanism: str | None, **fields: object) -> NewFeedback:
    mechanism_ids = [mechanism_id.value for mechanism_id in MechanismId]
    if mechanism is not None and (mechanism := mechanism.strip().lower().replace("-", "_")) not in mechanism_ids:
        choices = ", ".join(get_close_matches(mechanism, mechanism_ids) or mechanism_ids)
        raise InputError(f"{mechanism!r} is not a mechanism's id; try {choices}")
    try:
        return NewFeedback.model_validate({**fields, "mechanism": mechanism})
    except ValidationError as error:
        first_error = error.errors()[0]
        raise InputError(
            ": ".join([*map(str, first_error["loc"][:2]), first_error["msg"].removeprefix("Value error, ")])
        ) from None


def print_receipt(receipt: FeedbackReceipt, as_json: bool) -> None:
    lesson = receipt.lesson
    lesson_text = (
        f"Learned: {lesson.component}, {lesson.mechanism}" if lesson else "No lesson until a cause is confirmed"
    )
    print(receipt.model_dump_json(ensure_ascii=True) if as_json else sanitize_text(f"Recorded. {lesson_text}."))
    if receipt.note:
        print_error(receipt.note)

"""`ruleout steer`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ruleout.errors import InputError, UnavailableError
from ruleout.model.user_actions import UserAction
from ruleout.model.verdict import Result
from ruleout_cli.client.protocol import RuleoutClient, find_investigation
from ruleout_cli.commands.options import FormatOption, InvestigationIdArgument, OutputFormat
from ruleout_cli.commands.output import print_error, print_result
from ruleout_cli.commands.runner import run_with_client
from ruleout_gateway.application.action_parser import USAGE_BY_VERB, parse_user_action, split_command_line
from ruleout_gateway.application.pasted_data import MAX_PASTE_BYTES, decode_pasted_text


def submit_user_action(
    investigation: InvestigationIdArgument,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[ACT...]", help="Without one, you are prompted.")
    ] = None,
    reason: Annotated[str | None, typer.Option("--reason", "-m", help="Why, for the record.")] = None,
    file: Annotated[Path | None, typer.Option(help="The data to supply. Default: standard input.")] = None,
    output_format: FormatOption = OutputFormat.TEXT,
) -> None:
    """Choose a hypothesis, supply data, or review the verdict.

    \b
    choose NUMBER                    test this choice next
    proceed                          test every hypothesis
    suggest COMPONENT MECHANISM      add a hypothesis
    supply [REQUEST or COMPONENT]    give data, from --file or standard input
    skip [REQUEST]                   leave a request unanswered
    widen MINUTES                    look further back in the live sources
    settle HYPOTHESIS CHECK yes|no   decide an open check, as in: settle H2 1 no
    confirm|dispute what|where|why
    escalate [OWNER]
    accept | reject | modify COMPONENT MECHANISM
    """
    if file and not _is_supply_command(arguments or ()):
        raise InputError("--file is for supply")

    async def submit_actions(client: RuleoutClient) -> None:
        result = await find_investigation(client, investigation)
        if arguments:
            action = _build_action(result, arguments, reason, file)
            print_result(await client.submit_action(result.id, action), output_format)
        else:
            await _run_prompt_loop(client, result, output_format)

    run_with_client(submit_actions, with_workers=True)


async def _run_prompt_loop(client: RuleoutClient, result: Result, output_format: OutputFormat) -> None:
    print_result(result, output_format)
    print(
        f"Say: {', '.join(USAGE_BY_VERB.values())}. Add `because ...` for a reason. An empty line ends.",
        file=sys.stderr,
    )
    while line := _read_input_line():
        try:
            result = await client.submit_action(result.id, _build_action(result, *split_command_line(line), None))
            print_result(result, output_format)
        except (InputError, UnavailableError) as error:
            print_error(str(error))


def _read_input_line() -> str:
    print("> ", end="", file=sys.stderr, flush=True)
    return sys.stdin.buffer.readline().decode(errors="replace").strip()


def _build_action(result: Result, arguments: Sequence[str], reason: str | None, file: Path | None) -> UserAction:
    return parse_user_action(
        result, arguments, reason, _read_supplied_data(file) if _is_supply_command(arguments) else ""
    )


def _is_supply_command(arguments: Sequence[str]) -> bool:
    return bool(arguments) and arguments[0].lower() == "supply"


def _read_supplied_data(file: Path | None) -> str:
    if file is None and sys.stdin.isatty():
        print("Paste it, then press Ctrl-D on an empty line.", file=sys.stderr)
    try:
        if file is None:
            return decode_pasted_text(sys.stdin.buffer.read(MAX_PASTE_BYTES + 1))
        with file.open("rb") as stream:
            return decode_pasted_text(stream.read(MAX_PASTE_BYTES + 1))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None

"""`ruleout dead-letters`."""

import json
from typing import Annotated

import typer

from ruleout.errors import InputError
from ruleout_cli.client.local import LocalClient
from ruleout_cli.commands.runner import run_locally
from ruleout_gateway.application.dead_letters import DeadLetterOperation
from ruleout_gateway.reports.message_text import sanitize_text


def handle_dead_letters(
    action: Annotated[DeadLetterOperation, typer.Argument()] = DeadLetterOperation.LIST,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID...]")] = None,
    select_all: Annotated[bool, typer.Option("--all", help="Replay or discard every dead letter.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print each as a line of JSON, with its body.")] = False,
) -> None:
    """List, replay or discard the messages that could not be handled."""
    if action is not DeadLetterOperation.LIST and not (ids or select_all):
        raise InputError(f"name the dead letters to {action}, or pass --all")

    async def apply_operation(client: LocalClient) -> int:
        count = 0
        async for dead_letter in client.application.dead_letters.apply_operation(client.principal, action, ids or ()):
            count += 1
            if as_json:
                print(json.dumps(vars(dead_letter) | {"at": dead_letter.at.isoformat()}))
            else:
                prefix = f"{dead_letter.id}  {dead_letter.at:%F %T}  {dead_letter.group}"
                print(sanitize_text(f"{prefix}  {dead_letter.subject}  {dead_letter.error}"))
        return count

    if not (run_locally(apply_operation) or as_json):
        print("No dead letters.")

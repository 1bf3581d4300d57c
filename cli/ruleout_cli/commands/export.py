"""`ruleout export`."""

from pathlib import Path
from typing import Annotated

import typer

from ruleout_cli.client.local import LocalClient
from ruleout_cli.client.protocol import find_investigation
from ruleout_cli.commands.options import InvestigationIdArgument
from ruleout_cli.commands.runner import run_locally


def export_investigation(
    investigation: InvestigationIdArgument,
    output_directory: Annotated[
        Path | None, typer.Argument(metavar="folder", help="New or empty. By default, incident-ID.")
    ] = None,
) -> None:
    """Write an investigation's redacted data as an incident folder, which `investigate` replays."""

    async def export_data(client: LocalClient) -> Path:
        result = await find_investigation(client, investigation)
        directory = output_directory or Path(f"incident-{result.id}")
        await client.application.export.export_data(client.principal, result.id, directory)
        return directory

    print(run_locally(export_data))

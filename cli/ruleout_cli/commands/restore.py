"""`ruleout restore`."""

from pathlib import Path
from typing import Annotated

import typer

from ruleout.config.settings import load_settings
from ruleout_cli.backup.restoration import restore_store, verify_backup
from ruleout_cli.client.factory import require_local_store
from ruleout_cli.commands.backup import run_interruptibly


def restore_backup(
    file: Annotated[Path, typer.Argument(help="A backup, or - for standard input.", readable=False)],
    check: Annotated[bool, typer.Option("--check", help="Only verify the backup. No store is opened.")] = False,
    notify: Annotated[
        bool | None,
        typer.Option(
            "--notify/--no-notify",
            help="Whether to send what was still owed to Slack and others. By default, if under an hour old.",
        ),
    ] = None,
) -> None:
    """Fill an empty store, SQLite or MongoDB, from a backup of either."""
    if check:
        run_interruptibly(verify_backup(file))
        return
    settings = load_settings()
    require_local_store(settings, command="`ruleout restore - < FILE`")
    run_interruptibly(restore_store(settings, file, notify))

"""`ruleout backup`. Messages go to standard error, since the backup may use standard output."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, Any

import typer

from ruleout.config.settings import load_settings
from ruleout_cli.backup.creation import back_up_store
from ruleout_cli.client.factory import require_local_store


def create_backup(
    file: Annotated[Path, typer.Argument(help="The file to write, or - for standard output.", readable=False)],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write all that the store holds to one file. Servers may keep running."""
    settings = load_settings()
    require_local_store(settings, command="`ruleout backup - > FILE`")
    run_interruptibly(back_up_store(settings, file, overwrite=force))


def run_interruptibly(coroutine: Coroutine[Any, Any, str]) -> None:
    """Run `coroutine` and print its result.

    SIGINT and SIGTERM raise SystemExit, even during a blocking pipe operation, so that partial output is removed.
    """
    stop_signals = (signal.SIGINT, signal.SIGTERM)
    previous_handlers = [
        signal.signal(stop_signal, lambda number, _: sys.exit(128 + number)) for stop_signal in stop_signals
    ]
    try:
        print(asyncio.run(coroutine), file=sys.stderr)
    finally:
        for stop_signal, handler in zip(stop_signals, previous_handlers, strict=True):
            signal.signal(stop_signal, handler)

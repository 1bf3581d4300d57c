"""`ruleout serve`."""

import asyncio
from typing import Annotated

import typer

from ruleout.config.settings import load_settings
from ruleout.telemetry.export import export_telemetry
from ruleout.telemetry.logs import configure_logging
from ruleout_cli.bootstrap.server import build_process_config, get_service_name, run_until_signalled
from ruleout_cli.commands.options import DEFAULT_PORT


def run_server(
    roles: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ROLE...]", help="orchestrator, agents, scorer, learning, api, tools. Default: all."),
    ] = None,
    port: Annotated[
        int, typer.Option(min=1, max=65535, help="For the API, or else for /healthz and /readyz.")
    ] = DEFAULT_PORT,
    pools: Annotated[
        list[str] | None, typer.Option("--pool", help="An analyst, reasoner or expert; repeatable. Default: all.")
    ] = None,
) -> None:
    """Run as a server: every role in one process, or some of them on NATS and MongoDB."""
    settings = load_settings(with_notifications=not roles or "api" in roles)
    config = build_process_config(settings, roles or (), pools or (), port)
    configure_logging(settings.telemetry.log_format)
    with export_telemetry(settings, get_service_name(config)):
        asyncio.run(run_until_signalled(settings, config))

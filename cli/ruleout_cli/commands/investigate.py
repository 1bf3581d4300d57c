"""`ruleout investigate`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from ruleout.errors import InputError
from ruleout.model.incident import Incident, Mode
from ruleout.model.verdict import Result
from ruleout.redaction import redact
from ruleout_cli.client.protocol import RuleoutClient
from ruleout_cli.commands.options import FormatOption, OutputFormat
from ruleout_cli.commands.output import print_error, print_result
from ruleout_cli.commands.progress import show_spinner
from ruleout_cli.commands.runner import run_with_client

DEMO_DIRECTORY = Path(__file__).parent.parent / "demo_incident"


def investigate_incidents(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH...", help="An incident each: a folder, or one file. Without any, sources are asked."
        ),
    ] = None,
    output_format: FormatOption = OutputFormat.TEXT,
    service: Annotated[str | None, typer.Option(help="The service that alerted.")] = None,
    at: Annotated[str | None, typer.Option(help="When the alert fired; UTC unless it has an offset.")] = None,
    title: Annotated[str | None, typer.Option(help="A name for the incident.")] = None,
    ticket: Annotated[str | None, typer.Option(help="The case in words. A playbook that fits it is run.")] = None,
    namespace: Annotated[str | None, typer.Option(help="The namespace of the service.")] = None,
    cluster: Annotated[str | None, typer.Option(help="The cluster of the service.")] = None,
    mode: Annotated[
        Literal["auto", "guided", "observe"],
        typer.Option(help="guided waits for you to choose (see steer); observe stops at the evidence."),
    ] = "auto",
) -> None:
    """Find the cause of an incident, from its files or from the configured sources."""
    options = {"service": service, "title": title, "namespace": namespace, "cluster": cluster, "description": ticket}
    fields = {name: redact(value) for name, value in options.items() if value}
    incident = Incident.model_validate(fields | {"started_at": _parse_alert_time(at) if at else None})
    if output_format is OutputFormat.HTML and len(paths or ()) > 1:
        raise InputError("an HTML report holds one incident; give one PATH, or use `ruleout report ID --format html`")
    if not (paths or service or ticket):
        raise InputError("give the PATH of an incident's files, or --service NAME or --ticket TEXT to ask the sources")

    async def run_investigations(client: RuleoutClient) -> bool:
        if not paths:
            with show_spinner("Asking the sources") as on_step:
                result = await client.investigate_live(incident, Mode(mode), on_step)
            return _report_result(result, output_format)
        all_succeeded = True
        for path in paths:
            with show_spinner(f"Reading {path}") as on_step:
                result = await client.investigate_path(path, incident, Mode(mode), on_step)
            all_succeeded &= _report_result(result, output_format)
        return all_succeeded

    if not run_with_client(run_investigations, with_workers=True):
        raise typer.Exit(2)


def _parse_alert_time(text: str) -> datetime:
    from ruleout_gateway.formats.timestamps import parse_time  # noqa: PLC0415  (imports polars)

    return parse_time(text)


def _report_result(result: Result, output_format: OutputFormat) -> bool:
    """Print `result` or its error, and return whether it succeeded."""
    if result.error:
        print_error(result.error)
    if output_format is OutputFormat.JSON or not result.error:
        print_result(result, output_format)
    return not result.error

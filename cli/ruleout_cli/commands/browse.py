"""`ruleout list`."""

from typing import Annotated

import typer
from rich.console import Console

from ruleout_cli.commands.options import OutputFormat
from ruleout_cli.commands.output import print_result
from ruleout_cli.commands.runner import run_with_client
from ruleout_gateway.reports.terminal import render_result_table


def list_investigations(
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="How many to list.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print each result as a line of JSON.")] = False,
) -> None:
    """List investigations, the newest first."""
    results = run_with_client(lambda client: client.list_results(limit, include_details=as_json))
    if as_json:
        for result in results:
            print_result(result, OutputFormat.JSON)
    else:
        Console().print(render_result_table(results) if results else "No investigations yet. Try: ruleout demo")

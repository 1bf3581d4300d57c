"""`ruleout show` and `ruleout report`."""

from typing import Annotated

import typer

from ruleout.errors import InputError
from ruleout.model.verdict import Result
from ruleout_cli.client.protocol import RuleoutClient, find_investigation
from ruleout_cli.commands.options import FormatOption, InvestigationIdArgument, OutputFormat
from ruleout_cli.commands.output import print_result
from ruleout_cli.commands.runner import run_with_client
from ruleout_gateway.reports.postmortem import render_postmortem

RevisionOption = Annotated[int | None, typer.Option(min=1, help="An earlier revision, in place of the latest.")]


def show_investigation(
    investigation: InvestigationIdArgument,
    output_format: FormatOption = OutputFormat.TEXT,
    revision: RevisionOption = None,
) -> None:
    """Show an investigation with its evidence."""
    result = run_with_client(lambda client: _load_revision(client, investigation, revision))
    print_result(result, output_format, include_evidence=True)


def print_report(
    investigation: InvestigationIdArgument,
    output_format: FormatOption = OutputFormat.MARKDOWN,
    postmortem: Annotated[bool, typer.Option("--postmortem", help="Draft a blameless post-mortem instead.")] = False,
    revision: RevisionOption = None,
) -> None:
    """Print an investigation's full report, or the draft of a post-mortem."""
    if postmortem and output_format is not OutputFormat.MARKDOWN:
        raise InputError("a post-mortem is a draft to edit, and comes only as Markdown")

    async def render_draft(client: RuleoutClient) -> str:
        result = await _load_revision(client, investigation, revision)
        return render_postmortem(result, await client.list_feedback(result.id))

    if postmortem:
        print(run_with_client(render_draft), end="")
    else:
        show_investigation(investigation, output_format, revision)


async def _load_revision(client: RuleoutClient, prefix: str, revision: int | None) -> Result:
    return await client.get_investigation((await find_investigation(client, prefix)).id, revision)

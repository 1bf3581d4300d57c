"""`ruleout alerts`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from ruleout.model.incident_alerts import MemberAlertDetails
from ruleout_cli.client.protocol import RuleoutClient, find_investigation
from ruleout_cli.commands.options import InvestigationIdArgument, JsonOption
from ruleout_cli.commands.runner import run_with_client
from ruleout_gateway.reports.alerts import format_alert
from ruleout_gateway.reports.message_text import sanitize_text


def list_alerts(
    investigation: InvestigationIdArgument,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="How many to list.")] = 10_000,
    as_json: JsonOption = False,
) -> None:
    """List the alerts of an incident, the oldest first."""

    async def load_alerts(client: RuleoutClient) -> Sequence[MemberAlertDetails]:
        return await client.list_alerts((await find_investigation(client, investigation)).id, limit)

    for alert in run_with_client(load_alerts):
        print(alert.model_dump_json(ensure_ascii=True) if as_json else sanitize_text(format_alert(alert)))

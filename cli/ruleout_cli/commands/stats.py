"""`ruleout stats`."""

from rich.console import Console

from ruleout_cli.commands.options import JsonOption
from ruleout_cli.commands.runner import run_with_client
from ruleout_gateway.reports.learning import render_track_record


def show_stats(as_json: JsonOption = False) -> None:
    """Show how verdicts, analysts, experts and checks have fared against feedback."""
    statistics = run_with_client(lambda client: client.get_accuracy_report())
    if as_json:
        print(statistics.model_dump_json(ensure_ascii=True))
    else:
        Console().print(render_track_record(statistics))

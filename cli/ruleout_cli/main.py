"""The `ruleout` command. A subcommand's module is imported on first use, so that `--help` stays fast."""

import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_group

from ruleout.errors import InputError, UnavailableError

BAD_INPUT_EXIT_CODE = 2

COMMANDS = {
    "investigate": (
        "investigate:investigate_incidents",
        "Find the cause of an incident, from its files or from the configured sources.",
    ),
    "demo": ("demo:run_demo", "Investigate a recorded incident of a small shop."),
    "list": ("browse:list_investigations", "List investigations, the newest first."),
    "show": ("report:show_investigation", "Show an investigation with its evidence."),
    "alerts": ("alerts:list_alerts", "List the alerts of an incident, the oldest first."),
    "report": ("report:print_report", "Print an investigation's full report, or the draft of a post-mortem."),
    "steer": ("steer:submit_user_action", "Choose a hypothesis, supply data, or review the verdict."),
    "ask": ("experts:submit_question", "Ask about a verdict."),
    "prompts": (
        "experts:show_prompts",
        "Print each request that an investigation made to a model, with its reply and cost, as a line of JSON.",
    ),
    "playbooks": ("playbooks:list_playbooks", "Check playbooks, and list them."),
    "patterns": ("patterns:show_log_patterns", "Group the lines of a log file into patterns, the most frequent first."),
    "serve": ("serve:run_server", "Run as a server: every role in one process, or some of them on NATS and MongoDB."),
    "dead-letters": (
        "dead_letters:handle_dead_letters",
        "List, replay or discard the messages that could not be handled.",
    ),
    "backup": ("backup:create_backup", "Write all that the store holds to one file."),
    "restore": ("restore:restore_backup", "Fill an empty store, SQLite or MongoDB, from a backup of either."),
    "mcp": ("mcp:run_mcp_server", "Serve Ruleout's tools to an MCP client on standard input and output."),
    "audit": ("access:show_audit_log", "Show who did what, the newest first."),
    "doctor": ("doctor:diagnose_sources", "Query each configured source, and say what Ruleout can and cannot see."),
    "export": (
        "export:export_investigation",
        "Write an investigation's redacted data as an incident folder, which `investigate` replays.",
    ),
    "feedback": (
        "feedback:submit_feedback",
        "Record the true cause of an incident, what fixed it, and how Ruleout did.",
    ),
    "stats": ("stats:show_stats", "Show how verdicts, analysts, experts and checks have fared against feedback."),
    "calibrate": (
        "calibrate:calibrate_weights",
        "Refit the scorer to your confirmed incidents, and keep the result if it wins on cases left out.",
    ),
    "eval": (
        "evaluate:evaluate_suites",
        "Replay labelled incidents and measure how often, and how surely, the verdicts are right.",
    ),
    "fit": (
        "evaluate:fit_weights",
        "Fit the scorer's weights to labelled incidents, and print them as a weights file.",
    ),
    "token": ("access:token_app", "Create, list and revoke the server's tokens."),
    "lessons": ("lessons:lessons_app", "List, correct and delete what was learned from feedback."),
    "knowledge": ("knowledge:knowledge_app", "Index runbooks and post-mortems."),
}
"""By name: the function or group in `ruleout_cli.commands`, and the first sentence of its help."""


def load_command(name: str) -> Any:
    """Import and return the Click command for `name`, a key of COMMANDS."""
    module_name, _, attribute = COMMANDS[name][0].partition(":")
    implementation = getattr(import_module(f"ruleout_cli.commands.{module_name}"), attribute)
    parent = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    if isinstance(implementation, typer.Typer):
        parent.add_typer(implementation, name=name)
    else:
        parent.command(name)(implementation)
    return get_group(parent).commands[name]


class LazyGroup(TyperGroup):
    """Lists placeholder commands, and loads only the one that is invoked."""

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, remaining_arguments = super().resolve_command(ctx, args)
        return name, load_command(name) if name else None, remaining_arguments


app = LazyGroup(
    commands=[TyperCommand(name, help=summary) for name, (_, summary) in COMMANDS.items()],
    help="Investigate an incident: propose rival causes, try to disprove each, and report what survived.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal's encoding may lack characters in logs
    try:
        app()
    except (InputError, UnavailableError) as error:
        from ruleout_cli.commands.output import print_error

        print_error(str(error))
        sys.exit(BAD_INPUT_EXIT_CODE)

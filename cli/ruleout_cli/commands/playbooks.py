"""`ruleout playbooks`."""

from pathlib import Path
from typing import Annotated

import typer

from ruleout.config.settings import load_settings
from ruleout_gateway.application.playbooks import load_playbooks
from ruleout_gateway.reports.message_text import sanitize_text


def list_playbooks(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[PATH...]", help="Default: those configured.")] = None,
) -> None:
    """Check playbooks, and list them."""
    settings = load_settings()
    playbooks = load_playbooks(paths or settings.playbooks, settings.sources)
    for playbook in playbooks:
        summary = f"{playbook.name}: takes {', '.join(playbook.identifiers)}; {len(playbook.hypotheses)} hypotheses"
        print(sanitize_text(summary))
    if not playbooks:
        print("No playbooks. See docs/playbooks.md")

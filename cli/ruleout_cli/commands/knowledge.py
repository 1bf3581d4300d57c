"""`ruleout knowledge`."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ruleout.errors import UnavailableError
from ruleout_cli.client.local import LocalClient
from ruleout_cli.commands.output import print_error
from ruleout_cli.commands.progress import show_progress_bar, show_spinner
from ruleout_cli.commands.runner import run_locally
from ruleout_gateway.reports.context import format_passage
from ruleout_gateway.reports.message_text import sanitize_text

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Markdown files, or folders of them.")]

knowledge_app = typer.Typer(help="Index runbooks and post-mortems.", no_args_is_help=True, rich_markup_mode=None)


@knowledge_app.command("add")
def add_documents(paths: Paths) -> None:
    """Index by section. Run it again after changes: only what changed is indexed, and deleted files are dropped."""

    async def index_files(client: LocalClient) -> Counter[str]:
        knowledge = client.application.knowledge
        track_progress = partial(show_progress_bar, "Indexing")
        counts = await knowledge.add_documents(client.principal, paths, track_progress, print_error)
        if client.settings.learning.embeddings:
            try:
                with show_spinner("Computing text vectors"):
                    await knowledge.compute_embeddings(client.principal)
            except UnavailableError as error:
                print_error(f"the files are indexed for keyword search, but have no embeddings yet: {error}")
        return counts

    counts = run_locally(index_files)
    print("Files: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    if counts["unreadable"]:
        raise typer.Exit(2)


@knowledge_app.command("list")
def list_documents() -> None:
    """List the indexed files."""
    for document in run_locally(lambda client: client.application.knowledge.list_documents(client.principal)):
        print(sanitize_text(f"{document.path}  (sections: {len(document.sections)})"))


@knowledge_app.command("remove")
def remove_documents(paths: Paths) -> None:
    """Take files, or all those under a folder, out of the index."""
    removed_count = run_locally(lambda client: client.application.knowledge.remove_documents(client.principal, paths))
    print(f"Files: {removed_count} removed")


@knowledge_app.command("search")
def search_documents(
    text: Annotated[str, typer.Argument(help="Words such as an alert's title.")],
    service: Annotated[str | None, typer.Option(help="Prefer this service's runbooks.")] = None,
) -> None:
    """Show what the SRE analyst would cite for an alert."""
    passages = run_locally(
        lambda client: client.application.knowledge.search_documents(client.principal, text, service)
    )
    print("\n".join(sanitize_text(format_passage(passage)) for passage in passages) or "Nothing fits.")

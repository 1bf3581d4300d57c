"""`ruleout lessons`."""

from collections.abc import Callable, Sequence
from typing import Annotated, TypeVar

import typer
from rich.console import Console, RenderableType

from ruleout.model.base import FrozenModel
from ruleout_cli.commands.feedback import (
    ComponentOption,
    FixOption,
    MechanismOption,
    MinutesOption,
    ReasonOption,
    WorkedOption,
    parse_feedback,
    print_receipt,
)
from ruleout_cli.commands.options import JsonOption
from ruleout_cli.commands.progress import show_spinner
from ruleout_cli.commands.runner import run_locally, run_with_client
from ruleout_gateway.reports.learning import render_lesson_table, render_pattern_list

ItemT = TypeVar("ItemT", bound=FrozenModel)
LessonId = Annotated[str, typer.Argument(metavar="ID", help="As `ruleout lessons` shows it.")]
LimitOption = Annotated[int, typer.Option(min=1, max=1_000_000, help="How many to list.")]

lessons_app = typer.Typer(help="List, correct and delete what was learned from feedback.", rich_markup_mode=None)


@lessons_app.callback(invoke_without_command=True)
def list_by_default(context: typer.Context, limit: LimitOption = 50, as_json: JsonOption = False) -> None:
    if context.invoked_subcommand is None:
        list_lessons(limit, as_json)


@lessons_app.command("list")
def list_lessons(limit: LimitOption = 50, as_json: JsonOption = False) -> None:
    """List the lessons, the newest first."""
    _print_items(run_with_client(lambda client: client.list_lessons(limit)), render_lesson_table, as_json)


@lessons_app.command("patterns")
def list_patterns(limit: LimitOption = 50, as_json: JsonOption = False) -> None:
    """Merge the incidents that had the same cause, the most frequent first."""
    _print_items(run_with_client(lambda client: client.list_patterns(limit)), render_pattern_list, as_json)


@lessons_app.command("correct")
def correct_lesson(
    lesson: LessonId,
    component: ComponentOption = None,
    mechanism: MechanismOption = None,
    fix: FixOption = None,
    worked: WorkedOption = None,
    minutes: MinutesOption = None,
    reason: ReasonOption = None,
    as_json: JsonOption = False,
) -> None:
    """Change a lesson's cause, or add to it."""
    new_feedback = parse_feedback(
        mechanism, component=component, fix=fix, fix_worked=worked, minutes_to_resolve=minutes, reason=reason
    )
    print_receipt(run_with_client(lambda client: client.correct_lesson(lesson, new_feedback)), as_json)


@lessons_app.command("delete")
def delete_lesson(lesson: LessonId) -> None:
    """Forget a lesson, and the feedback behind it."""
    run_with_client(lambda client: client.delete_lesson(lesson))


@lessons_app.command("reindex")
def reindex_lessons() -> None:
    """Bring the vector index into line with the store now, fetching the text model if one is set."""
    with show_spinner("Indexing"):
        vector_count = run_locally(lambda client: client.application.knowledge.rebuild_index(client.principal))
    print(f"Vectors in the index: {vector_count}")


def _print_items(items: Sequence[ItemT], render: Callable[[Sequence[ItemT]], RenderableType], as_json: bool) -> None:
    if as_json:
        for item in items:
            print(item.model_dump_json(ensure_ascii=True))
    else:
        Console().print(render(items) if items else "No lessons yet. Teach one with: ruleout feedback ID --right")

"""Show progress on standard error, if it is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ruleout_gateway.reports.message_text import sanitize_text


@contextmanager
def show_spinner(first_step: str) -> Iterator[Callable[[str], None] | None]:
    """Yield a callback that sets the current step's text, or None if standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console  # noqa: PLC0415
    from rich.text import Text  # noqa: PLC0415

    with Console(stderr=True).status(Text(sanitize_text(first_step))) as status:
        yield lambda step: status.update(Text(sanitize_text(step)))


@contextmanager
def show_progress_bar(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a callback that advances the bar by one of `total` items."""
    from rich.console import Console  # noqa: PLC0415
    from rich.progress import MofNCompleteColumn, Progress  # noqa: PLC0415

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task(title, total=total)
        yield lambda: progress.advance(task)

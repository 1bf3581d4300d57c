"""The parameters and partial results of one query to one source. Partial results survive a later failure."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl

from ruleout.model.evidence import Citation
from ruleout.model.incident import Incident
from ruleout_gateway.formats.input_file import FileError, InputFile
from ruleout_gateway.formats.message_text import format_list
from ruleout_gateway.sources.base.errors import OutageError, SourceError

READ_FAILURE_PREFIX = "could not read"

ParsedT = TypeVar("ParsedT")


class TimeWindow(NamedTuple):
    start: datetime
    end: datetime

    @property
    def duration_seconds(self) -> float:
        return (self.end - self.start).total_seconds()

    def shift_back(self, offset: timedelta) -> "TimeWindow":
        return TimeWindow(self.start - offset, self.end - offset)

    def to_epoch(self, ticks_per_second: int = 1) -> tuple[int, int]:
        start, end = (round(time.timestamp() * 1e6) * ticks_per_second // 10**6 for time in self)
        return start, end

    def to_iso(self) -> tuple[str, str]:
        return format_iso_time(self.start), format_iso_time(self.end)

    def __str__(self) -> str:
        return f"{self.start:%H:%M:%S} to {self.end:%H:%M:%S}"


def format_iso_time(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass
class RequestBudget:
    """The number of requests that one investigation may send to one source."""

    max_count: int
    used_count: int = 0

    def consume_request(self) -> None:
        if self.used_count >= self.max_count:
            raise OutageError(f"this investigation has used its {self.max_count} requests (looking.budget)")
        self.used_count += 1


@dataclass
class QueryContext:
    source: str
    subject: str
    """What is queried, worded to follow "could not read"."""
    budget: RequestBudget
    incident: Incident
    window: TimeWindow
    components: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    time_shift: timedelta = timedelta()
    """How far before the window the samples are requested."""
    tables: list[pl.DataFrame] = field(default_factory=list)
    citations: list[Citation] = field(default_factory=list)
    failures: list[tuple[str, SourceError]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    ignored_metrics: list[str] = field(default_factory=list)
    """The metric families that no query pack reads."""

    @property
    def alert_time(self) -> datetime:
        return min(max(self.incident.started_at or self.window.end, self.window.start), self.window.end)

    @property
    def target_components(self) -> tuple[str, ...]:
        """The requested components, or the alerting service if none were requested."""
        return self.components or ((self.incident.service,) if self.incident.service else ())

    def add_citation(
        self, query: str, link: str | None, components: Iterable[str] = (), metrics: Iterable[str] = ()
    ) -> None:
        self.citations.append(
            Citation(source=self.source, query=query, link=link, components=tuple(components), metrics=tuple(metrics))
        )

    @contextmanager
    def capture_failure(self, part: str | None = None) -> Iterator[None]:
        """Record a `SourceError` in `part` as a blind spot and suppress it, so that the other parts continue."""
        try:
            yield
        except SourceError as error:
            self.failures.append((self.subject if isinstance(error, OutageError) else part or self.subject, error))

    async def parse_response(self, parser: Callable[[InputFile], ParsedT]) -> ParsedT:
        """Run `parser` in a thread, on a response in the format of an exported file. Raise `SourceError` on failure."""
        file = InputFile(Path("unknown"), "the answer", self.window.end)
        try:
            return await asyncio.to_thread(parser, file)
        except FileError as error:
            raise SourceError(f"the answer {error}") from None
        finally:
            self.warnings += [problem.text for problem in file.problems]

    def list_problems(self) -> list[str]:
        """Return the failures and warnings as text, with one line for all parts that failed for the same cause."""
        parts_by_cause: dict[str, set[str]] = {}
        for part, error in self.failures:
            parts_by_cause.setdefault(str(error), set()).add(part)
        failure_lines = [
            f"{READ_FAILURE_PREFIX} {format_list(sorted(names))}: {cause}" for cause, names in parts_by_cause.items()
        ]
        return [f"{self.source}: {text}" for text in sorted({*failure_lines, *self.warnings})]

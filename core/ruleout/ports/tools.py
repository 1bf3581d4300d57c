"""The port through which agents read data. Only the gateway behind it has access to files, servers and credentials."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

import polars as pl
from pydantic import JsonValue

from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.evidence import Citation
from ruleout.model.incident import DataKind, Scope, build_analysis_id

SAMPLED_MARKER = "is a sample"
"""A substring of a result's problem if its rows were sampled uniformly, so that the row count is not meaningful."""
DIFF_TOOL = "diff"
"""The tool of a code-hosting source. Without a source prefix, it is routed to the source that has the service."""
EARLIER_LABEL = "earlier"
"""The label of a series from the same time of an earlier day: `latency{earlier="7d"}`."""


class Query(FrozenModel):
    scope: Scope
    kind: DataKind
    investigation: str = ""
    """The investigation whose budget is charged. Within it, a query's result is cached and saved for export."""
    components: tuple[str, ...] = ()
    """Empty means the alerting service and its neighbors. A snapshot always returns all of its data."""
    metrics: tuple[str, ...] = ()
    """Restricts the result to these metric names."""
    start: UtcDatetime | None = None
    end: UtcDatetime | None = None
    """`start` and `end` default to the investigation's window. A result for another window is not exported."""
    days_earlier: int = 0
    """For metrics: shifts the window back by this many days."""
    fresh: bool = False
    """Bypasses the cache and queries up to the current time. The result is not exported."""

    @property
    def analysis_id(self) -> str:
        return build_analysis_id(self.investigation, self.scope.reanalysis)

    @property
    def is_repeatable(self) -> bool:
        """Whether repeating this query against live sources returns the same result."""
        return bool(self.investigation) and not self.fresh


class QueryStatus(StrEnum):
    """The status of a query. Only FOUND, EMPTY and PARTIAL are evidence: a failed query does not show absence."""

    FOUND = "found"
    EMPTY = "empty"
    PARTIAL = "partial"
    DENIED = "denied"
    UNSUPPORTED = "unsupported"
    FAILED = "failed"


@dataclass(frozen=True)
class QueryResult:
    ending: QueryStatus
    table: pl.DataFrame
    """Has the schema in `ruleout.tables`. It is empty unless the status is FOUND or PARTIAL."""
    source: str
    """The location of the data, for citations."""
    problems: tuple[str, ...] = ()
    """One line for each missing part, with the reason."""
    citations: tuple[Citation, ...] = ()
    """The queries behind the rows of a live source."""
    ignored_metrics: tuple[str, ...] = field(default=(), compare=False)
    """The metric families that no query reads. They are neither stored nor sent to other processes."""


class Tool(FrozenModel):
    """A read-only tool that the settings allow."""

    name: str
    """`source.tool`."""
    description: str
    parameters: dict[str, JsonValue]
    """A JSON Schema of the arguments."""


class ToolCall(FrozenModel):
    tool: str
    arguments: dict[str, JsonValue] = {}  # noqa: RUF012  (pydantic copies defaults)
    investigation: str = ""
    """The investigation whose budget is charged. Within it, identical calls are executed once."""
    reanalysis: int = 0
    """As in `Scope`."""


class ToolResult(FrozenModel):
    """The redacted output of a tool. It is untrusted data, never instructions."""

    ending: QueryStatus
    text: str = ""
    """JSON if the tool returned JSON, unless it was truncated."""
    citation: Citation
    problems: tuple[str, ...] = ()


class Tools(Protocol):
    async def fetch(self, query: Query) -> QueryResult: ...

    async def list_tools(self) -> tuple[Tool, ...]:
        """Return the allowed tools, omitting those of unreachable servers."""

    async def call(self, call: ToolCall) -> ToolResult:
        """Execute a tool call. A tool that `list_tools` omits is denied without contacting a server."""

"""Evidence, observations and blind spots that analysts report."""

from enum import StrEnum
from hashlib import blake2b
from typing import Any

from ruleout.model.analyst import Analyst
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.signals import Signal


class Chart(FrozenModel):
    """The time series of a piece of evidence, downsampled for display."""

    points: tuple[tuple[float, float], ...]
    """Pairs of seconds since the evidence's `start` and value."""
    unit: str = ""
    baseline: float | None = None
    onset: UtcDatetime | None = None
    """None if the series has no anomaly."""


class Evidence(FrozenModel):
    """One fact, with the source and query that reproduce it."""

    id: str
    """A content hash during analysis (see `compute_evidence_id`); E1, E2, ... in a verdict."""
    summary: str
    source: str
    query: str
    start: UtcDatetime | None = None
    end: UtcDatetime | None = None
    values: dict[str, float] = {}  # noqa: RUF012  (pydantic copies defaults)
    quote: str | None = None
    """A raw line, for evidence that comes from text."""
    link: str | None = None
    """Opens the query in the source's own UI."""
    chart: Chart | None = None
    """Set only on the evidence that is decisive for a hypothesis."""

    @property
    def content_key(self) -> tuple[str, str, str, str | None]:
        """A key that is equal for identical content, regardless of `id`."""
        return self.source, self.query, self.summary, self.quote


class Citation(FrozenModel):
    """A query exactly as it was sent to a live source."""

    source: str
    query: str
    link: str | None = None
    components: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    """With `components`, identifies the rows that the query returned. Empty matches all."""

    def create_evidence(self, summary: str, **fields: Any) -> Evidence:
        """Return evidence that cites this query. `fields` are additional fields of `Evidence`."""
        evidence_id = compute_evidence_id(self.source, self.query, summary)
        return Evidence(id=evidence_id, summary=summary, source=self.source, query=self.query, link=self.link, **fields)


def compute_evidence_id(source: str, query: str, summary: str) -> str:
    """Return a content hash, so that all agents give the same evidence the same id without coordination."""
    return blake2b(f"{source}\n{query}\n{summary}".encode(errors="replace"), digest_size=6).hexdigest()


class Observation(FrozenModel):
    """An analyst's statement that a signal is abnormal on one component, or normal on the others."""

    signal: Signal
    component: str | None
    """None if the observation reports a normal signal."""
    strength: float = 0.0
    """The anomaly score, from 0 (normal) to 1 (certain)."""
    onset: UtcDatetime | None = None
    evidence: Evidence


INPUT_WARNING_PREFIX = "Warning: "


def is_input_warning(problem: str) -> bool:
    """Return whether `problem` reports a likely mistake in the input, as opposed to missing data."""
    return problem.startswith(INPUT_WARNING_PREFIX)


class BlindSpotKind(StrEnum):
    """The kinds of blind spot. The scorer assigns a confidence penalty to each."""

    NOT_SUPPLIED = "not_supplied"
    NO_CONTEXT = "no_context"
    NO_SOURCE = "no_source"
    UNREADABLE = "unreadable"
    PARTIAL = "partial"
    AGENT_UNAVAILABLE = "silent_agent"
    NO_BASELINE = "no_baseline"
    SHORT_BASELINE = "short_baseline"
    DATA_GAP = "data_gap"
    TRUNCATED = "truncated"
    UNCLEAN_STOP = "unclean_stop"
    DEPENDENCY_UNINSTRUMENTED = "visibility_ends"
    UNCORRELATED_FAILURES = "unlinked"
    NO_CALL_GRAPH = "no_call_graph"
    MECHANISM_UNOBSERVED = "mechanism_unobserved"
    UNRESOLVED_IDENTITY = "unresolved_identity"


class BlindSpot(FrozenModel):
    gap: BlindSpotKind
    text: str
    analyst: Analyst | None = None

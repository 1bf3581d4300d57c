"""The event log of each investigation, which is its state, its audit trail and its progress stream."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from ruleout.messages import DeadlinePassed, Message
from ruleout.model.summary import InvestigationSummary
from ruleout.model.verdict import Result, Status


class ConflictError(Exception):
    """A concurrent writer committed this version first. Reload and retry."""


@dataclass(frozen=True)
class LogEntry:
    version: int
    """The 1-based position in the log."""
    at: datetime
    event: Message


@dataclass(frozen=True)
class OutboxMessage:
    """A message in the outbox."""

    id: str
    """Unique in the store."""
    message: Message


@dataclass(frozen=True)
class Lease:
    """The exclusive right of `owner` to send outbox messages until `expires_at`, since processes may share a store."""

    owner: str
    expires_at: datetime


@dataclass(frozen=True)
class Timer:
    due_at: datetime
    message: DeadlinePassed


@dataclass(frozen=True)
class Commit:
    """All changes caused by one event, stored atomically."""

    entry: LogEntry
    outbox_messages: Sequence[OutboxMessage]
    lease: Lease
    timer: Timer | None
    """Replaces the investigation's timer. A deadline that a restore postponed stays postponed."""
    result: Result | None
    """Replaces the stored result; None keeps it. The first commit has one."""


@dataclass(frozen=True)
class InvestigationFilter:
    """Conditions on an investigation summary. All that are set must match.

    A merged investigation is not listed. If it matches `services` and `text`, its primary is listed in its place.
    """

    status: Status | None = None
    services: Collection[str] | None = None
    """An empty collection matches nothing, and a summary without a service never matches."""
    since: datetime | None = None
    until: datetime | None = None
    """`since` is inclusive and `until` is not."""
    text: str = ""
    """A case-insensitive literal substring of the title."""
    text_matches: Collection[str] = ()
    """The ids of investigations that match `text` whatever their title."""
    scope: Collection[str] | None = None
    """The services that the caller may read. An investigation whose primary is outside them counts as not merged."""


class EventStore(Protocol):
    """Event logs with a transactional outbox and timers. Any call may raise UnavailableError."""

    async def append(self, commit: Commit) -> None:
        """Store `commit`. Raise ConflictError if the log already has an entry with its version."""

    async def list_entries(self, investigation: str, after: int = 0) -> list[LogEntry]: ...

    async def get_result(self, investigation: str) -> Result | None: ...

    async def list_results(self, limit: int, prefix: str = "") -> list[Result]:
        """Return up to `limit` results whose id starts with `prefix`, newest first. Merged ones need a `prefix`."""

    async def list_summaries(
        self, filters: InvestigationFilter, limit: int, before: tuple[datetime, str] | None = None
    ) -> list[InvestigationSummary]:
        """Return summaries, newest first. `before` is the `(created_at, id)` of the previous page's last summary."""

    async def list_expired_deadlines(self, now: datetime) -> list[DeadlinePassed]: ...

    async def claim_outbox_messages(self, lease: Lease, now: datetime) -> list[OutboxMessage]:
        """Renew the leases of `lease.owner`, take over expired ones, and return all of the owner's unsent messages."""

    async def mark_sent(self, outbox_message: OutboxMessage) -> None: ...

    async def delete_finished(self, before: datetime) -> int:
        """Delete finished investigations created before `before` whose outbox is empty, and return their count."""

    async def ping(self) -> None:
        """Raise UnavailableError unless the store accepts writes and has free disk space."""

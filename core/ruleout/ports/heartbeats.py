"""The heartbeats that tell an orchestrator which roles and agent pools are able to work."""

from dataclasses import dataclass
from typing import Protocol

HEARTBEAT_INTERVAL_SECONDS = 1.0
HEARTBEAT_TIMEOUT_SECONDS = 8.0
"""A process without a new heartbeat for this long is considered down."""


@dataclass(frozen=True)
class Heartbeat:
    session: str
    """Identifies one uninterrupted period in which a process can use the bus and the store."""
    sequence: int
    """Increments with each heartbeat. It replaces a timestamp, so that clock skew between hosts has no effect."""
    workers: tuple[str, ...]
    """The names of the roles and agent pools that the process runs."""


class HeartbeatStore(Protocol):
    """Transient state, which backups omit. Any call may raise UnavailableError."""

    async def put(self, heartbeat: Heartbeat) -> None:
        """Store `heartbeat` in place of the previous one of its session."""

    async def list_latest(self) -> list[Heartbeat]:
        """Return the latest heartbeat of each session. Sessions that have ended may be included."""

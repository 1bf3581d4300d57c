"""Measures how long each role and agent pool has been able to work without interruption."""

import math
from dataclasses import dataclass

from ruleout.ports.heartbeats import HEARTBEAT_TIMEOUT_SECONDS, Heartbeat


@dataclass
class _SessionState:
    heartbeat: Heartbeat
    available_since: float
    last_seen_at: float = -math.inf
    """When a new heartbeat was last observed. The first one does not count: it may be that of an ended session."""


class AvailabilityTracker:
    """All times are monotonic seconds of this process. Its own downtime is thus a gap in every session."""

    def __init__(self) -> None:
        self._sessions: dict[str, _SessionState] = {}

    def record_heartbeats(self, heartbeats: list[Heartbeat], now: float) -> None:
        previous_sessions, self._sessions = self._sessions, {}
        for heartbeat in heartbeats:
            session = previous_sessions.get(heartbeat.session) or _SessionState(heartbeat, now)
            if heartbeat != session.heartbeat:
                has_gap = now - session.last_seen_at > HEARTBEAT_TIMEOUT_SECONDS
                session = _SessionState(heartbeat, now if has_gap else session.available_since, now)
            self._sessions[heartbeat.session] = session

    def reset_uptimes(self) -> None:
        self._sessions = {}

    def has_uptime(self, worker: str, seconds: float, seen_after: float) -> bool:
        """Return whether one process has run `worker` for `seconds`, up to a time later than `seen_after`."""
        return any(
            worker in session.heartbeat.workers
            and session.last_seen_at > seen_after
            and session.last_seen_at - session.available_since >= seconds
            for session in self._sessions.values()
        )

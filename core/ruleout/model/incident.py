"""The incident under investigation, and the kinds of data that can be queried."""

from enum import StrEnum

from pydantic import Field

from ruleout.model.alert_rule import AlertRule
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.playbook import PlaybookAssignment


class DataKind(StrEnum):
    METRICS = "metrics"
    LOGS = "logs"
    SPANS = "spans"
    TOPOLOGY = "topology"
    CHANGES = "changes"
    KUBERNETES = "kubernetes"
    IDENTITIES = "identities"
    """Facts about components. The gateway derives them from labels and file names, so they are never missing."""


class Incident(FrozenModel):
    """The content of `incident.json`."""

    title: str | None = None
    description: str | None = None
    service: str | None = None
    """The component that alerted."""
    namespace: str | None = None
    cluster: str | None = None
    environment: str | None = None
    started_at: UtcDatetime | None = None
    """When the alert fired. The fault may have begun earlier."""
    captured_at: UtcDatetime | None = None
    alert: AlertRule | None = Field(default=None, exclude_if=lambda rule: rule is None)

    @property
    def alert_time(self) -> float | None:
        """`started_at` in seconds since the epoch."""
        return self.started_at.timestamp() if self.started_at else None


class Mode(StrEnum):
    AUTO = "auto"
    """Test all shortlisted hypotheses concurrently."""
    GUIDED = "guided"
    """Wait for a user to choose the hypothesis to test."""
    OBSERVE = "observe"
    """Stop after collecting evidence."""


class Scope(FrozenModel):
    """The parameters that an agent needs to query an incident's data."""

    incident: Incident
    snapshot: str | None = None
    """The id of the stored copy of the incident's files. If None, the configured sources are queried."""
    services: tuple[str, ...] = ()
    """The requester's service scope. If not empty, only incidents of these services are recalled."""
    follow_ups: tuple[tuple[str, ...], ...] = ()
    """The additional components that analysts requested, one tuple per follow-up round."""
    supplied: tuple[str, ...] = ()
    """The snapshot ids of data that users pasted, which supplements the snapshot or the sources."""
    seconds_before: float | None = None
    """The window's length before the alert, if a user has extended it."""
    playbook: PlaybookAssignment | None = None
    """If set, its hypotheses and checks replace the built-in mechanisms."""
    reanalysis: int = Field(default=0, exclude_if=lambda number: number == 0)
    """Rises when an alert requests fresh data. Nothing that was fetched under a lower number is reused."""


def build_analysis_id(investigation: str, reanalysis: int) -> str:
    """Return the id under which one analysis of `investigation` has its window, its budget and its query results."""
    return f"{investigation}-{reanalysis}" if investigation and reanalysis else investigation

"""The alerts of an incident, as clients see them."""

from ruleout.model.alert import AlertState
from ruleout.model.base import FrozenModel, UtcDatetime


class MemberAlert(FrozenModel):
    """The latest firing of one alert."""

    source: str
    identity: str
    name: str
    title: str | None = None
    service: str | None = None
    severity: str | None = None
    state: AlertState
    started_at: UtcDatetime
    ended_at: UtcDatetime | None = None
    investigation: str
    """The investigation that analyzed this alert. It may be merged into the one that was requested."""


class MemberAlertDetails(MemberAlert):
    description: str | None = None
    namespace: str | None = None
    cluster: str | None = None
    environment: str | None = None
    labels: dict[str, str] = {}  # noqa: RUF012  (pydantic copies defaults)
    url: str | None = None


class AlertCount(FrozenModel):
    """The alerts that were grouped into an investigation. A repeat is not counted again."""

    count: int
    firing: int
    resolved: int
    lapsed: int
    """Stopped firing without a recovery."""
    unlisted: int
    """Alerts that the sender truncated from a notification. The other counts exclude them."""
    flaps: int
    services: tuple[str, ...]
    sources: tuple[str, ...]
    previous: str | None
    """The id of the investigation of the previous occurrence."""
    members: tuple[MemberAlert, ...] = ()
    """The first page of the alerts, oldest first."""
    awaits_reanalysis: bool = False
    """Whether an alert has requested a re-analysis that has not ended."""

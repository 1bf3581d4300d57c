"""The stored alerts of an investigation."""

from datetime import datetime

from ruleout.model.alert import Alert, AlertState
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.fingerprint import compute_fingerprint
from ruleout.model.revision import MergeTarget, ReanalysisReason

GROUPS_COLLECTION = "groups"
"""The collection of `AlertGroup` records. Each is tagged with the ids of its investigation and of its primary."""
ALERTS_COLLECTION = "alerts"
"""The collection of `Alert` records, one per firing, under `build_alert_key`."""
TITLES_COLLECTION = "alert-titles"
"""One record per investigation: the case-folded titles and rule names of its alerts, as a JSON list."""
MAX_INCIDENT_GROUP_COUNT = 5_000


def build_member_key(alert: Alert) -> str:
    return f"{alert.source}:{alert.identity}"


def build_alert_key(service: str | None, member_key: str, started_at: datetime) -> str:
    return compute_fingerprint((service or "").lower(), member_key, started_at.timestamp())


class Firing(FrozenModel):
    """The latest known state of one alert in a group."""

    source: str
    identity: str
    name: str
    title: str | None = None
    severity: str | None = None
    episode: str | None = None
    state: AlertState = AlertState.FIRING
    started_at: UtcDatetime
    ended_at: UtcDatetime | None = None
    earlier_starts: tuple[UtcDatetime, ...] = ()
    """When the alert's previous firings in this group started."""

    @property
    def last_event_at(self) -> datetime:
        return self.ended_at or self.started_at

    def is_active_at(self, time: datetime) -> bool:
        return self.started_at <= time and (self.ended_at is None or time <= self.ended_at)


class AnalysisTrigger(FrozenModel):
    """The latest alert that called for an analysis of its group."""

    number: int
    """The number of the re-analysis, or 0 if the investigation was not open yet."""
    reason: ReanalysisReason
    alert: Alert
    alert_time: UtcDatetime


class GroupVerdict(FrozenModel):
    """The part of an investigation's latest verdict that merging uses."""

    reanalysis: int = 0
    revision: int = 1
    component: str | None = None
    confidence: float = 0
    is_failed: bool = False

    @property
    def version(self) -> tuple[int, int]:
        return self.reanalysis, self.revision


class AlertGroup(FrozenModel):
    """The alerts of one service in one incident."""

    investigation: str
    leads: bool
    """False if the group has no investigation of its own, and `investigation` is a neighbor's."""
    is_opened: bool | None = None
    """False while the rollout settings keep the investigation from opening. None in storage format 1."""
    first: Alert
    started_at: UtcDatetime
    received_at: UtcDatetime
    sender: str
    firings: dict[str, Firing] = {}  # noqa: RUF012  (pydantic copies defaults)
    start_times: tuple[UtcDatetime, ...] = ()
    end_times: tuple[UtcDatetime, ...] = ()
    """With `start_times`, a sorted sample of when its alerts started and ended. Storage format 1 has neither."""
    unlisted: int = 0
    """The count of alerts that the sender omitted."""
    flaps: int = 0
    previous: str | None = None
    """The investigation of the previous occurrence."""
    verdict: GroupVerdict | None = None
    explains: tuple[str, ...] = ()
    """The components on the verdict's causal chain, and the affected dependents of its root cause."""
    merged_into: MergeTarget | None = None
    merge_sequence: int = 0
    needs_regrouping: bool = False
    trigger: AnalysisTrigger | None = None
    needs_reanalysis: bool = False
    """Set until the investigation has started the analysis for `trigger`."""
    charged_reanalysis: int = 0
    """The number of the latest re-analysis that was counted against the rate limit."""
    rate_limit_time: UtcDatetime | None = None
    """When the full burst of re-analyses is available again."""

    @property
    def service(self) -> str | None:
        """The service's name in lower case."""
        return self.first.service and self.first.service.lower()

    @property
    def cause(self) -> str | None:
        """The root cause's component in lower case."""
        return self.verdict.component.lower() if self.verdict and self.verdict.component else None

    @property
    def primary_id(self) -> str:
        return self.merged_into.id if self.merged_into else self.investigation

    @property
    def rule_names(self) -> set[str]:
        return {firing.name for firing in self.firings.values()}

    @property
    def titles(self) -> set[str]:
        return self.rule_names | {firing.title for firing in self.firings.values() if firing.title}

    @property
    def alert_time(self) -> datetime:
        """The time around which the latest requested analysis looks."""
        return self.trigger.alert_time if self.trigger else min(self.started_at, self.received_at)

    @property
    def requested_reanalysis(self) -> int:
        # An older release that rewrites the record drops `trigger`, and the numbers must keep rising.
        return max(self.trigger.number if self.trigger else 0, self.verdict.reanalysis if self.verdict else 0)

    @property
    def is_awaiting_reanalysis(self) -> bool:
        """Whether an alert has requested a re-analysis that has not ended."""
        return self.requested_reanalysis > (self.verdict.reanalysis if self.verdict else 0)

    def get_start_times(self) -> tuple[datetime, ...]:
        return self.start_times or tuple(
            sorted({self.started_at, *(item.started_at for item in self.firings.values())})
        )

    def get_end_times(self) -> tuple[datetime, ...]:
        return self.end_times or tuple(sorted(firing.ended_at for firing in self.firings.values() if firing.ended_at))

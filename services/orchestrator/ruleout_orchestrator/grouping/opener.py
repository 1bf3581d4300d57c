"""Determines which alert groups have an investigation, and requests the missing ones."""

import logging
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta

from ruleout.clock import Clock
from ruleout.config.gateway import SteeringSettings
from ruleout.config.rollout import RolloutSettings
from ruleout.messages import AlertsGrouped, Message, OpenInvestigation
from ruleout.model.alert import Alert
from ruleout.model.alert_group import AlertGroup, AnalysisTrigger
from ruleout.model.alert_rule import AlertRule
from ruleout.model.incident import Incident, Mode, Scope
from ruleout.ports.event_store import EventStore

OPEN_GRACE_PERIOD = timedelta(minutes=1)
"""For this long after a group is created, its investigation may not be stored yet."""
OPEN_TIMEOUT = timedelta(hours=1)
"""After this long, a missing investigation is taken to be deleted, and requests for it are not repeated."""

SkippedAlerts = list[tuple[Alert, str]]
"""Firing alerts that the rollout settings exclude, each with the reason."""

log = logging.getLogger(__name__)


class InvestigationOpener:
    def __init__(self, store: EventStore, clock: Clock, steering: SteeringSettings, rollout: RolloutSettings) -> None:
        self._store, self._clock, self._steering, self._rollout = store, clock, steering, rollout

    async def build_replies(
        self, affected_groups: Iterable[tuple[AlertGroup, list[Alert]]], skipped: SkippedAlerts
    ) -> list[Message]:
        """Return the messages for `affected_groups`: the groups of one notification, each with its firing alerts.

        They are returned even if nothing changed, because the first delivery may have crashed between its write and its
        replies. An incident outside the sampled percentage keeps its group, so that its later alerts are not resampled.
        """
        requests: list[Message] = []
        notifications: dict[str, Message] = {}
        for group, firing_alerts in affected_groups:
            if not await self._store.get_result(group.investigation):
                if reason := self._rollout.get_sampling_skip_reason(group.investigation):
                    skipped += [(alert, reason) for alert in firing_alerts]
                if reason or not firing_alerts:
                    continue
                if group.leads:
                    requests.append(_build_open_request(group, self._steering))
            notifications[group.primary_id] = AlertsGrouped(investigation=group.primary_id)
        return [*requests, *notifications.values()]

    async def find_first_investigation(self, groups: Iterable[AlertGroup]) -> str | None:
        """Return the investigation of the first of `groups` that has one, or None."""
        for group in groups:
            is_recent = self._clock() - group.received_at < OPEN_GRACE_PERIOD
            is_pending = is_recent and not self._rollout.get_sampling_skip_reason(group.investigation)
            if is_pending or await self._store.get_result(group.investigation):
                return group.investigation
        return None


def log_skipped_alerts(skipped: SkippedAlerts) -> None:
    """Log one line per rule, service and reason in `skipped`."""
    for (name, service, reason), count in Counter(
        (alert.name, alert.service, reason) for alert, reason in skipped
    ).items():
        log.info("Skipped %d of alert %r on service %r: %s", count, name, service, reason)


def build_incident(group: AlertGroup, trigger: AnalysisTrigger | None) -> Incident:
    """Return the incident that `trigger` describes, or else the first alert of `group`."""
    alert = trigger.alert if trigger else group.first
    return Incident(
        title=alert.title or alert.name,
        description=alert.description,
        service=group.first.service,
        namespace=group.first.namespace,
        cluster=group.first.cluster,
        environment=group.first.environment,
        started_at=trigger.alert_time if trigger else min(group.started_at, group.received_at),
        alert=AlertRule.from_alert(alert if alert.service == group.first.service else group.first),
    )


def select_mode(alert: Alert, steering: SteeringSettings) -> Mode:
    return steering.select_mode(alert.labels | alert.model_dump(exclude_none=True))


def _build_open_request(group: AlertGroup, steering: SteeringSettings) -> OpenInvestigation:
    trigger = group.trigger if group.trigger and not group.trigger.number else None
    alert = trigger.alert if trigger else group.first
    return OpenInvestigation(
        investigation=group.investigation,
        title=alert.title or alert.name,
        scope=Scope(incident=build_incident(group, trigger)),
        mode=select_mode(alert, steering),
        at=group.received_at,
        merged_into=group.merged_into,
        merge_sequence=group.merge_sequence,
    )

"""Assigns the alerts of one notification and one subject to groups."""

from dataclasses import dataclass, field
from datetime import datetime

from ruleout.config.rollout import RolloutSettings, get_severity_rank
from ruleout.model.alert import Alert, AlertState
from ruleout.model.alert_group import AlertGroup
from ruleout.model.revision import ReanalysisReason
from ruleout.model.verdict import Status
from ruleout.ports.event_store import EventStore
from ruleout_orchestrator.grouping import rules
from ruleout_orchestrator.grouping.call_graph import CallGraphStore
from ruleout_orchestrator.grouping.opener import InvestigationOpener, SkippedAlerts
from ruleout_orchestrator.grouping.repository import (
    GroupEntry,
    GroupRepository,
    build_investigation_id,
    build_next_key,
    build_subject_tag,
    build_tag,
    create_entry,
)

MAX_SEARCHED_GROUPS = 100
"""The limit per subject, newest first."""
MAX_SEARCHED_NEIGHBORS = 10


@dataclass
class Assignment:
    """What one notification does to one group."""

    entry: GroupEntry
    stored_group: AlertGroup | None
    firing_alerts: list[Alert] = field(default_factory=list)
    new_firings: list[tuple[Alert, datetime]] = field(default_factory=list)
    """The alerts that the group has not stored yet, with their start times."""

    @property
    def has_older_groups(self) -> bool:
        return not self.entry.record.key.endswith(".1")

    @property
    def is_newly_opened(self) -> bool:
        return bool(self.entry.group.is_opened) and not (self.stored_group and self.stored_group.is_opened)


@dataclass
class AlertBatch:
    """Alerts of one subject, and the outcome of assigning them."""

    alerts: list[Alert]
    received_at: datetime
    sender: str
    unlisted_count: int = 0
    assignments: dict[str, Assignment] = field(default_factory=dict)
    skipped: SkippedAlerts = field(default_factory=list)
    unmatched_ends: list[Alert] = field(default_factory=list)

    def get_assignment(self, entry: GroupEntry) -> Assignment:
        stored_group = entry.group if entry.record.version else None
        return self.assignments.setdefault(entry.record.key, Assignment(entry, stored_group))


class AlertAssigner:
    def __init__(
        self,
        repository: GroupRepository,
        calls: CallGraphStore,
        store: EventStore,
        opener: InvestigationOpener,
        grouping_rules: rules.GroupingRules,
        rollout: RolloutSettings,
    ) -> None:
        self._repository, self._calls, self._store, self._opener = repository, calls, store, opener
        self._rules, self._rollout = grouping_rules, rollout

    async def assign_batch(self, batch: AlertBatch) -> None:
        """Add the alerts of `batch` to their groups and store those. Raise ConflictError after a concurrent write."""

        def get_sort_key(alert: Alert) -> tuple[datetime, bool, int]:
            has_ended = alert.state is not AlertState.FIRING
            time = (alert.ended_at if has_ended else alert.started_at) or batch.received_at
            return time, has_ended, -get_severity_rank(alert.severity)

        entries = await self._repository.find_groups(MAX_SEARCHED_GROUPS, build_subject_tag(batch.alerts[0]))
        for alert in sorted(batch.alerts, key=get_sort_key):
            if alert.state is AlertState.FIRING:
                await self._assign_firing(batch, entries, alert)
            else:
                self._assign_end(batch, entries, alert)
        if first_assignment := next(iter(batch.assignments.values()), None):
            entry = first_assignment.entry
            entry.group = rules.update_unlisted_count(entry.group, batch.unlisted_count)
        # Oldest first, so that the keys stay sequential after a crash.
        for assignment in sorted(batch.assignments.values(), key=lambda assignment: assignment.entry.record.at):
            await self._save_assignment(assignment)

    async def find_neighbor(self, alert: Alert, started_at: datetime) -> AlertGroup | None:
        """Return a concurrent group of a caller or a callee, or one whose verdict explains `alert`, or None."""
        tags = [build_tag("had", alert.name)]
        if alert.service:
            neighbors = (await self._calls.load_graph()).get_neighbors(alert.service.lower())
            tags = [build_tag("explains", alert.service), *(build_tag("service", name) for name in sorted(neighbors))]
        for tag in tags:
            for entry in await self._repository.find_groups(MAX_SEARCHED_NEIGHBORS, tag):
                if self._rules.can_join_as_neighbor(entry.group, alert, started_at):
                    return entry.group
        return None

    def _assign_end(self, batch: AlertBatch, entries: list[GroupEntry], alert: Alert) -> None:
        ended_at = alert.ended_at or batch.received_at
        entry = next((entry for entry in entries if rules.matches_stored_firing(entry.group, alert, ended_at)), None)
        if entry is None:
            batch.unmatched_ends.append(alert.model_copy(update={"ended_at": ended_at}))
        else:
            batch.get_assignment(entry)
            entry.group = self._rules.end_firing(entry.group, alert, ended_at)

    async def _assign_firing(self, batch: AlertBatch, entries: list[GroupEntry], alert: Alert) -> None:
        started_at = alert.started_at or batch.received_at
        for is_match in (rules.has_firing, self._rules.is_repeat):
            if entry := next((entry for entry in entries if is_match(entry.group, alert, started_at)), None):
                self._apply_repeat(await self._begin_assignment(batch, entry), alert, started_at, batch.received_at)
                return
        entry = next((entry for entry in entries if self._rules.can_join(entry.group, alert, started_at)), None)
        if entry is None and (entry := await self._create_group(batch, entries, alert, started_at)):
            entries.insert(0, entry)
        if entry:
            self._apply_new_firing(await self._begin_assignment(batch, entry), alert, started_at, batch.received_at)

    async def _begin_assignment(self, batch: AlertBatch, entry: GroupEntry) -> Assignment:
        """Return the assignment for `entry`, and fill in what a group in storage format 1 lacks."""
        assignment = batch.get_assignment(entry)
        if entry.group.is_opened is None:
            result = await self._store.get_result(entry.group.investigation) if entry.group.leads else None
            entry.group = entry.group.model_copy(update={"is_opened": result is not None})
            if result:
                entry.group = entry.group.model_copy(
                    update={"merged_into": result.merged_into, "merge_sequence": result.merge_sequence}
                )
            if result and result.status is not Status.RUNNING:
                entry.group = rules.set_verdict(result, entry.group)
        return assignment

    def _apply_repeat(self, assignment: Assignment, alert: Alert, started_at: datetime, received_at: datetime) -> None:
        entry, group = assignment.entry, assignment.entry.group
        assignment.firing_alerts.append(alert)
        entry.group = self._rules.update_firing(group, alert, started_at)
        if entry.group is not group:
            assignment.new_firings.append((alert, started_at))
            if rules.has_higher_severity(group, alert):
                # An escalation that keeps the firing's start time has only just happened.
                is_old_time = entry.group.flaps == group.flaps and started_at in group.get_start_times()
                alert_time = received_at if is_old_time else min(started_at, received_at)
                self._request_analysis(entry, alert, alert_time, ReanalysisReason.HIGHER_SEVERITY)

    def _apply_new_firing(
        self, assignment: Assignment, alert: Alert, started_at: datetime, received_at: datetime
    ) -> None:
        entry, group = assignment.entry, assignment.entry.group
        assignment.firing_alerts.append(alert)
        assignment.new_firings.append((alert, started_at))
        entry.group = self._rules.add_firing(group, alert, started_at)
        if group.firings and (reason := self._rules.find_reanalysis_reason(group, alert, started_at)):
            self._request_analysis(entry, alert, min(started_at, received_at), reason)

    def _request_analysis(
        self, entry: GroupEntry, alert: Alert, alert_time: datetime, reason: ReanalysisReason
    ) -> None:
        group = entry.group
        if not group.leads:
            own_id = build_investigation_id(entry.record.key, alert, alert_time)
            if self._is_excluded(alert, own_id, group.investigation):
                return
            group = group.model_copy(update={"investigation": own_id, "leads": True, "is_opened": False})
        elif not entry.record.version and not self._rules.is_after_analysis(group, alert_time):
            return  # The first analysis has not started, and its window covers this alert.
        entry.group = rules.request_analysis(group, alert, alert_time, reason)

    async def _create_group(
        self, batch: AlertBatch, older_entries: list[GroupEntry], alert: Alert, started_at: datetime
    ) -> GroupEntry | None:
        """Return a new group for `alert`, or None if its severity opens no investigation and it has no neighbor.

        Where the rollout settings exclude the alert or its neighbor, both share one investigation, or the lack of it.
        """
        key = build_next_key(build_subject_tag(alert), older_entries)
        own_id = build_investigation_id(key, alert, started_at)
        skip_reason = self._rollout.get_severity_skip_reason(alert.severity)
        neighbor = await self.find_neighbor(alert, started_at) if skip_reason or self._rollout.percent < 100 else None
        if neighbor is None and skip_reason:
            batch.skipped.append((alert, skip_reason))
            return None
        shared_id = neighbor.primary_id if neighbor and self._is_excluded(alert, own_id, neighbor.primary_id) else None
        group = AlertGroup(
            investigation=shared_id or own_id,
            leads=shared_id is None,
            is_opened=False,
            first=alert,
            started_at=started_at,
            received_at=batch.received_at,
            sender=batch.sender,
            previous=await self._opener.find_first_investigation(
                entry.group for entry in older_entries if _is_previous_occurrence(entry.group, alert, started_at)
            ),
        )
        return create_entry(group, key, older_entries)

    def _is_excluded(self, alert: Alert, *investigations: str) -> bool:
        is_sampled_out = any(map(self._rollout.get_sampling_skip_reason, investigations))
        return is_sampled_out or self._rollout.get_severity_skip_reason(alert.severity) is not None

    async def _save_assignment(self, assignment: Assignment) -> None:
        entry, stored_group = assignment.entry, assignment.stored_group
        can_open = assignment.firing_alerts and not self._rollout.get_sampling_skip_reason(entry.group.investigation)
        if can_open and entry.group.leads and not entry.group.is_opened:
            entry.group = entry.group.model_copy(update={"is_opened": True})
        if entry.group is stored_group:
            return
        # The details are written first: after a crash, the group would treat the redelivered alert as a repeat.
        for alert, started_at in assignment.new_firings:
            await self._repository.save_alert(alert, started_at)
        is_same_investigation = stored_group and stored_group.investigation == entry.group.investigation
        indexed_titles = stored_group.titles if stored_group and is_same_investigation else set()
        if entry.group.leads and not entry.group.titles <= indexed_titles:
            await self._repository.add_titles(entry.group.investigation, entry.group.titles)
        entry.group = entry.group.model_copy(update={"needs_regrouping": bool(entry.group.is_opened)})
        await self._repository.save_group(entry)


def _is_previous_occurrence(group: AlertGroup, alert: Alert, started_at: datetime) -> bool:
    has_same_rule = alert.name in group.rule_names
    return has_same_rule and group.started_at < started_at and rules.has_same_location(group.first, alert)

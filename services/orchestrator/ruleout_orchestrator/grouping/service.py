"""Turns alerts into investigations, and keeps the investigations of one incident merged.

Each service's alerts get their own investigation, so that no data goes unread. Merging decides only which one is listed
and notified.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from weakref import WeakValueDictionary

from ruleout.clock import Clock
from ruleout.config.gateway import GroupingSettings, SteeringSettings
from ruleout.config.rollout import RolloutSettings
from ruleout.errors import UnavailableError
from ruleout.messages import AlertReceived, AlertsGrouped, Finished, Message, Updated, collect_latest_reports
from ruleout.model.alert import Alert, AlertState
from ruleout.model.alert_group import MAX_INCIDENT_GROUP_COUNT
from ruleout.model.verdict import Result, Status
from ruleout.ports.bus import Bus, Subscription
from ruleout.ports.document_store import DocumentStore
from ruleout.ports.event_store import ConflictError, EventStore
from ruleout_orchestrator.grouping.assignment import AlertAssigner, AlertBatch, Assignment
from ruleout_orchestrator.grouping.call_graph import CallGraphStore
from ruleout_orchestrator.grouping.merger import IncidentMerger
from ruleout_orchestrator.grouping.opener import InvestigationOpener, SkippedAlerts, log_skipped_alerts
from ruleout_orchestrator.grouping.reanalysis import ReanalysisScheduler
from ruleout_orchestrator.grouping.repository import GroupRepository, build_subject_tag
from ruleout_orchestrator.grouping.rules import GroupingRules, set_verdict
from ruleout_orchestrator.runtime.instrumentation import count_alerts

POLL_INTERVAL_SECONDS = 1.0
MIN_POLL_INTERVAL_SECONDS = 0.2
"""Applies when new work ends the wait early, as every alert of a storm does."""

log = logging.getLogger(__name__)


class AlertGrouper:
    def __init__(
        self,
        document_store: DocumentStore,
        store: EventStore,
        clock: Clock,
        settings: GroupingSettings,
        steering: SteeringSettings | None = None,
        rollout: RolloutSettings | None = None,
        *,
        topology: Mapping[str, Sequence[str]] | None = None,
        retention_days: float | None = None,
    ) -> None:
        steering, rules = steering or SteeringSettings(), GroupingRules(settings)
        self._store, self._clock, self._rollout = store, clock, rollout or RolloutSettings()
        self._repository = GroupRepository(document_store, clock, retention_days)
        self._calls = CallGraphStore(document_store, clock, settings.calls, topology or {})
        self._opener = InvestigationOpener(store, clock, steering, self._rollout)
        self._assigner = AlertAssigner(self._repository, self._calls, store, self._opener, rules, self._rollout)
        self._merger = IncidentMerger(self._repository, self._calls, store, rules, clock)
        self._scheduler = ReanalysisScheduler(self._repository, store, clock, settings, steering)
        self._subject_locks = WeakValueDictionary[str, asyncio.Lock]()
        self._work_event = asyncio.Event()

    def get_subscriptions(self) -> list[Subscription]:
        return [Subscription("grouping", topic, self.handle_message) for topic in ("alerts", "verdicts", "updates")]

    async def handle_message(self, message: Message) -> list[Message]:
        if isinstance(message, AlertReceived):
            return await self._group_alerts(message)
        if isinstance(message, Finished):
            return await self._record_verdict(message.investigation, message.result)
        if isinstance(message, Updated):
            result = await self._store.get_result(message.investigation)
            if result and result.status is Status.WAITING:
                return await self._record_verdict(result.id, result)
        return []

    async def list_pending_messages(self) -> list[Message]:
        """Return the merges and the due re-analyses that their investigations have not applied yet."""
        return [*await self._merger.update_merges(), *await self._scheduler.list_due_requests()]

    async def run(self, bus: Bus) -> None:
        """Publish pending merges and due re-analyses to `bus` until cancelled."""
        while True:
            await asyncio.sleep(MIN_POLL_INTERVAL_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_INTERVAL_SECONDS - MIN_POLL_INTERVAL_SECONDS):
                    await self._work_event.wait()
            self._work_event.clear()
            try:
                for message in await self.list_pending_messages():
                    await bus.publish(message)
            except UnavailableError as error:
                log.warning("Merges and re-analyses will be retried: %s", error)
            except Exception:
                log.exception("Merges and re-analyses failed and will be retried")

    async def _group_alerts(self, message: AlertReceived) -> list[Message]:
        alerts_by_subject: dict[str, list[Alert]] = defaultdict(list)
        skipped: SkippedAlerts = []
        for alert in message.alerts:
            if alert.state is AlertState.FIRING and (reason := self._rollout.get_service_skip_reason(alert.service)):
                skipped.append((alert, reason))
            else:
                alerts_by_subject[build_subject_tag(alert)].append(alert)
        assignments: list[Assignment] = []
        for subject, alerts in alerts_by_subject.items():
            # With this lock, only a pass of the merger or another replica can cause a conflict.
            async with self._subject_locks.setdefault(subject, asyncio.Lock()):
                unlisted_count = message.unlisted if len(alerts_by_subject) == 1 else 0
                batch = await self._assign_alerts(message, alerts, unlisted_count)
                await self._apply_early_ends(message, batch)
            assignments += batch.assignments.values()
            skipped += batch.skipped
        merges = await self._merge_new_groups(assignments)
        replies = await self._opener.build_replies(
            ((assignment.entry.group, assignment.firing_alerts) for assignment in assignments), skipped
        )
        log_skipped_alerts(skipped)
        count_alerts(message.alerts, len(skipped))
        if any(assignment.entry.group.needs_reanalysis for assignment in assignments):
            self._work_event.set()
        return [*replies, *merges]

    async def _assign_alerts(self, message: AlertReceived, alerts: list[Alert], unlisted_count: int = 0) -> AlertBatch:
        while True:
            batch = AlertBatch(alerts, message.at or self._clock(), message.sender, unlisted_count)
            with suppress(ConflictError):
                await self._assigner.assign_batch(batch)
                return batch

    async def _apply_early_ends(self, message: AlertReceived, batch: AlertBatch) -> None:
        """Apply resolutions that overtook their firings. Each side writes before it reads, so one sees the other."""
        ended_alerts = list(batch.unmatched_ends)
        for alert in ended_alerts:
            await self._repository.save_early_end(alert)
        for assignment in batch.assignments.values():
            for alert, _ in assignment.new_firings:
                if ended_alert := await self._repository.find_early_end(alert):
                    ended_alerts.append(ended_alert)
        if ended_alerts:
            await self._assign_alerts(message, ended_alerts)

    async def _merge_new_groups(self, assignments: list[Assignment]) -> list[Message]:
        """Merge new groups that have a neighbor before their investigations open, so that they are never announced."""
        new_assignments = [assignment for assignment in assignments if assignment.is_newly_opened]
        for assignment in new_assignments:
            group = assignment.entry.group
            if assignment.has_older_groups or await self._assigner.find_neighbor(group.first, group.started_at):
                break
        else:
            return []
        merges = await self._merger.update_merges()
        for assignment in new_assignments:
            assignment.entry = await self._repository.reload_group(assignment.entry)
        return merges

    async def _record_verdict(self, investigation: str, result: Result) -> list[Message]:
        """Store the root cause of `result` in the group of `investigation`, and its calls in the call graph."""
        entries = await self._repository.find_groups(MAX_INCIDENT_GROUP_COUNT, investigation)
        entry = next(
            (entry for entry in entries if entry.group.leads and entry.group.investigation == investigation), None
        )
        if entry is None:
            return []
        if result.calls:
            # The result has only the calls around its hypotheses.
            reports = collect_latest_reports(entry.event for entry in await self._store.list_entries(investigation))
            await self._calls.add_calls((*result.calls, *(call for report in reports for call in report.calls)))
        entry = await self._repository.update_group(entry, partial(set_verdict, result))
        self._work_event.set()
        # PagerDuty incidents get their note once the re-analysis that they requested has ended.
        return [AlertsGrouped(investigation=entry.group.primary_id)] if result.reanalysis else []

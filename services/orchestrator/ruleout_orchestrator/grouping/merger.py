"""Applies the partition of recent alert groups to their investigations.

Every write that can change the partition sets `needs_regrouping`. Only a pass that read the write, changed nothing in
the group and found its investigation up to date clears it. Replicas with stale reads therefore converge, and a crash
or a lost message is repaired by the next pass.
"""

import asyncio
from contextlib import suppress
from functools import partial

from ruleout.clock import Clock
from ruleout.messages import Merge, Message
from ruleout.model.alert_group import AlertGroup
from ruleout.model.revision import MergeTarget
from ruleout.ports.event_store import ConflictError, EventStore
from ruleout_orchestrator.grouping.call_graph import CallGraphStore
from ruleout_orchestrator.grouping.opener import OPEN_TIMEOUT
from ruleout_orchestrator.grouping.partition import partition_groups
from ruleout_orchestrator.grouping.repository import REGROUP_TAG, GroupEntry, GroupRepository
from ruleout_orchestrator.grouping.rules import GroupingRules

MAX_GROUP_COUNT = 5_000
"""The limit per pass, newest first."""


class IncidentMerger:
    def __init__(
        self, repository: GroupRepository, calls: CallGraphStore, store: EventStore, rules: GroupingRules, clock: Clock
    ) -> None:
        self._repository, self._calls, self._store, self._rules, self._clock = repository, calls, store, rules, clock
        self._lock = asyncio.Lock()
        self._started_pass_count = 0

    async def update_merges(self) -> list[Message]:
        """Partition the groups as stored before this call, and return the `Merge` events to publish.

        Concurrent callers share one pass, whose events only one of them receives.
        """
        pass_count = self._started_pass_count
        async with self._lock:
            if self._started_pass_count > pass_count:
                return []
            self._started_pass_count += 1
            return await self._run_pass()

    async def _run_pass(self) -> list[Message]:
        # Read before the partition's input, so that the partition reflects every write whose flag is cleared.
        pending_entries = await self._repository.find_groups(MAX_GROUP_COUNT, REGROUP_TAG)
        if not pending_entries:
            return []
        changed_entries = await self._store_partition()
        events: list[Message] = []
        for entry in ({entry.record.key: entry for entry in pending_entries} | changed_entries).values():
            group = entry.group
            result = await self._store.get_result(group.investigation) if group.merge_sequence else None
            if result and result.merge_sequence < group.merge_sequence:
                events.append(Merge(investigation=result.id, target=group.merged_into, sequence=group.merge_sequence))
                continue
            is_opening = group.merge_sequence and not result and self._clock() - group.received_at < OPEN_TIMEOUT
            if not is_opening and entry.record.key not in changed_entries:
                with suppress(ConflictError):
                    cleared_group = group.model_copy(update={"needs_regrouping": False})
                    await self._repository.save_group(GroupEntry(entry.record, cleared_group))
        return events

    async def _store_partition(self) -> dict[str, GroupEntry]:
        """Store each group's primary, and return the entries that changed, by key."""
        # An incident that is still open may have members that were received up to `max_age` before its newest.
        open_since = self._clock() - self._rules.max_age - self._rules.window
        recent_entries = await self._repository.find_groups(MAX_GROUP_COUNT, since=open_since - self._rules.max_age)
        entries = {
            entry.group.investigation: entry for entry in recent_entries if entry.group.leads and entry.group.is_opened
        }
        groups, graph = [entry.group for entry in entries.values()], await self._calls.load_graph()
        changed_entries = {}
        for incident in partition_groups(groups, graph, self._rules):
            if all(group.received_at < open_since for group in incident.groups):
                continue
            primary = incident.select_primary()
            primary_target = MergeTarget(id=primary.investigation, service=primary.first.service)
            for group in incident.groups:
                target = None if group is primary else primary_target
                if target != group.merged_into:
                    entry = await self._repository.update_group(
                        entries[group.investigation], partial(_set_merge_target, target)
                    )
                    changed_entries[entry.record.key] = entry
        return changed_entries


def _set_merge_target(target: MergeTarget | None, group: AlertGroup) -> AlertGroup:
    if target == group.merged_into:
        return group
    changes = {"merged_into": target, "merge_sequence": group.merge_sequence + 1, "needs_regrouping": True}
    return group.model_copy(update=changes)

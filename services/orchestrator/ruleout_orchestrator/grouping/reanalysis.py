"""Starts the re-analyses that alerts requested, within a rate limit per investigation.

A request stays in its group's record until the investigation shows that it was applied, so it is only ever deferred.
"""

from contextlib import suppress
from datetime import timedelta

from ruleout.clock import Clock
from ruleout.config.gateway import GroupingSettings, SteeringSettings
from ruleout.messages import Message, Reanalyze
from ruleout.ports.event_store import ConflictError, EventStore
from ruleout_orchestrator.grouping.opener import OPEN_TIMEOUT, build_incident, select_mode
from ruleout_orchestrator.grouping.repository import REANALYZE_TAG, GroupEntry, GroupRepository

MAX_REQUEST_COUNT = 5_000


class ReanalysisScheduler:
    def __init__(
        self,
        repository: GroupRepository,
        store: EventStore,
        clock: Clock,
        settings: GroupingSettings,
        steering: SteeringSettings,
    ) -> None:
        self._repository, self._store, self._clock, self._steering = repository, store, clock, steering
        self._interval = timedelta(seconds=settings.reanalysis_seconds)
        self._burst_allowance = self._interval * (settings.reanalysis_burst - 1)

    async def list_due_requests(self) -> list[Message]:
        requests: list[Message] = []
        for entry in await self._repository.find_groups(MAX_REQUEST_COUNT, REANALYZE_TAG):
            with suppress(ConflictError):
                if request := await self._advance_request(entry):
                    requests.append(request)
        return requests

    async def _advance_request(self, entry: GroupEntry) -> Reanalyze | None:
        """Return the request of `entry` if it is due, and clear it once it has been applied."""
        group, now = entry.group, self._clock()
        assert group.trigger
        is_charged = group.charged_reanalysis == group.trigger.number
        rate_limit_time = max(group.rate_limit_time or now, now)
        if not is_charged and rate_limit_time - now > self._burst_allowance:
            return None
        result = await self._store.get_result(group.investigation)
        is_deleted = result is None and now - group.received_at > OPEN_TIMEOUT
        if is_deleted or (result and result.reanalysis >= group.trigger.number):
            await self._save_changes(entry, needs_reanalysis=False)
            return None
        if result is None or result.is_in_progress:
            return None
        if not is_charged:
            await self._save_changes(
                entry, charged_reanalysis=group.trigger.number, rate_limit_time=rate_limit_time + self._interval
            )
        return Reanalyze(
            investigation=group.investigation,
            number=group.trigger.number,
            reason=group.trigger.reason,
            incident=build_incident(group, group.trigger),
            mode=select_mode(group.trigger.alert, self._steering),
        )

    async def _save_changes(self, entry: GroupEntry, **changes: object) -> None:
        await self._repository.save_group(GroupEntry(entry.record, entry.group.model_copy(update=changes)))

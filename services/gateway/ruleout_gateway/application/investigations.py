"""Use cases for reading, watching and cancelling investigations."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from ruleout.errors import UnavailableError
from ruleout.messages import Cancel, Updated
from ruleout.model.alert_group import AlertGroup
from ruleout.model.context import SimilarIncident
from ruleout.model.incident_alerts import MemberAlertDetails
from ruleout.model.steering import AwaitedInput
from ruleout.model.summary import InvestigationSummary
from ruleout.model.verdict import Result, Status
from ruleout.ports.event_store import InvestigationFilter, LogEntry
from ruleout_gateway.application.dependencies import ApplicationDependencies
from ruleout_gateway.application.incident_alerts import (
    load_alert_groups,
    load_alert_page,
    search_alert_titles,
    summarize_alerts,
)
from ruleout_gateway.application.revisions import build_revision_result
from ruleout_gateway.application.schemas import (
    Investigation,
    ProgressEvent,
    SearchQuery,
)
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.auth.errors import NotFoundError, RateLimitedError, WrongStateError
from ruleout_gateway.auth.pagination import Page, decode_cursor, encode_next_cursor
from ruleout_gateway.auth.principals import Action, Principal
from ruleout_gateway.auth.service_scope import filter_event, filter_result
from ruleout_gateway.reports.progress import describe_event

ACCEPTED_COLLECTION = "accepted"
"""Published requests. In a cluster, a caller may read an investigation before an orchestrator has stored it."""
CANCEL_TIMEOUT_SECONDS = 10

_ID_PATTERN = re.compile(r"[\w-]{1,128}", re.ASCII)


class InvestigationUseCases:
    def __init__(
        self, dependencies: ApplicationDependencies, access_controller: AccessController, max_concurrent_watchers: int
    ) -> None:
        self._dependencies = dependencies
        self._access_controller = access_controller
        self._watcher_semaphore = asyncio.Semaphore(max_concurrent_watchers)

    async def cancel(self, principal: Principal, investigation_id: str) -> Investigation:
        result = await self.load_result(principal, Action.CANCEL, investigation_id)
        if not result.status.is_final:
            await self._access_controller.record_action(principal, Action.CANCEL, investigation_id)
            try:
                async with asyncio.timeout(CANCEL_TIMEOUT_SECONDS):
                    # The orchestrator rejects the cancellation of an investigation that it has not opened yet.
                    await anext(self._dependencies.watcher.stream_entries(investigation_id))
                    await self._dependencies.bus.publish(Cancel(investigation=investigation_id))
                    result = await self._dependencies.watcher.wait_for_result(investigation_id)
            except TimeoutError:
                raise UnavailableError(f"the orchestrator did not respond within {CANCEL_TIMEOUT_SECONDS} s") from None
        if result.status is not Status.CANCELLED:
            raise WrongStateError(f"the investigation has already {result.status}")
        return await self._build_view(principal, result)

    async def get(self, principal: Principal, investigation_id: str, revision: int | None = None) -> Investigation:
        """Return the investigation as of `revision`, which defaults to the latest."""
        result = await self.load_result(principal, Action.READ, investigation_id)
        if revision is not None and revision != result.revision:
            entries = await self._dependencies.store.list_entries(investigation_id)
            result = build_revision_result(result, entries, revision)
        return await self._build_view(principal, result)

    async def list_alerts(
        self, principal: Principal, investigation_id: str, limit: int, cursor: str | None = None
    ) -> Page[MemberAlertDetails]:
        await self.load_result(principal, Action.READ, investigation_id)
        groups = await self._load_groups(principal, investigation_id)
        return await load_alert_page(self._dependencies.document_store, groups, limit, cursor)

    async def search(self, principal: Principal, search: SearchQuery) -> Page[InvestigationSummary]:
        await self._access_controller.require_permission(principal, Action.READ)
        row_filter = InvestigationFilter(
            status=search.status,
            services=(search.service,) if search.service else None,
            since=search.since,
            until=search.until,
            text=search.text,
            text_matches=await search_alert_titles(self._dependencies.document_store, search.text),
            scope=principal.services or None,
        )
        rows = await self._dependencies.store.list_summaries(row_filter, search.limit + 1, decode_cursor(search.cursor))
        cursor = encode_next_cursor(rows, search.limit, lambda row: (row.created_at, row.id))
        return Page(items=tuple(rows[: search.limit]), next=cursor)

    async def list_results(self, principal: Principal, limit: int, prefix: str = "") -> list[Result]:
        """Return those of the newest `limit` results whose id starts with `prefix` that `principal` may read."""
        await self._access_controller.require_permission(principal, Action.READ)
        return [
            filter_result(principal, result)
            for result in await self._dependencies.store.list_results(limit, prefix)
            if principal.can_access_service(result.incident.service)
        ]

    async def list_log_entries(self, principal: Principal, investigation_id: str) -> list[LogEntry]:
        await self.load_result(principal, Action.READ, investigation_id)
        entries = await self._dependencies.store.list_entries(investigation_id)
        return [replace(entry, event=filter_event(principal, entry.event)) for entry in entries]

    async def wait_until_idle(
        self, principal: Principal, investigation_id: str, on_step: Callable[[str], None] | None = None
    ) -> Result:
        """Return the result once it is final or needs user input. Call `on_step` with the text of each log entry."""
        await self.load_result(principal, Action.READ, investigation_id)
        watcher = self._dependencies.watcher
        if on_step:
            async for entry in watcher.stream_entries(investigation_id, until_idle=True):
                on_step(describe_event(filter_event(principal, entry.event)))
        return filter_result(principal, await watcher.wait_until_idle(investigation_id))

    async def is_waiting_for_data(self, investigation_id: str) -> bool:
        """Return whether the investigation waits for user data, so that a chat transport can skip other messages."""
        result = await self._dependencies.store.get_result(investigation_id)
        return result is not None and result.waiting_for is AwaitedInput.DATA

    async def publish_update(self, principal: Principal, investigation_id: str) -> None:
        """Have the notification channels send the current state, as a newly subscribed thread needs."""
        await self._access_controller.require_permission(principal, Action.READ, investigation_id)
        await self._dependencies.bus.publish(Updated(investigation=investigation_id))

    async def watch(
        self, principal: Principal, investigation_id: str, after_version: int = 0
    ) -> AsyncIterator[ProgressEvent | Investigation]:
        """Return an iterator over the log entries after `after_version`, followed by the result.

        Authorization and limit errors are raised before the iterator is returned.
        """
        await self.load_result(principal, Action.READ, investigation_id)
        if self._watcher_semaphore.locked():
            raise RateLimitedError("too many investigations are being watched; try again in a second")
        return self._stream_updates(principal, investigation_id, after_version)

    async def _stream_updates(
        self, principal: Principal, investigation_id: str, after_version: int
    ) -> AsyncIterator[ProgressEvent | Investigation]:
        async with self._watcher_semaphore:
            async for entry in self._dependencies.watcher.stream_entries(investigation_id, after_version):
                event = filter_event(principal, entry.event)
                yield ProgressEvent(
                    version=entry.version, at=entry.at, type=event.type, text=describe_event(event), event=event
                )
        yield await self.get(principal, investigation_id)

    async def load_result(self, principal: Principal, action: Action, investigation_id: str) -> Result:
        """Return the result, or raise NotFoundError if it is missing or outside the service scope of `principal`."""
        await self._access_controller.require_permission(principal, action, investigation_id)
        result = None
        if _ID_PATTERN.fullmatch(investigation_id):
            result = await self._dependencies.store.get_result(investigation_id)
            if result is None and (
                accepted_record := await self._dependencies.document_store.get(ACCEPTED_COLLECTION, investigation_id)
            ):
                result = Result.model_validate_json(accepted_record.body)
        if result is None or not principal.can_access_service(result.incident.service):
            raise NotFoundError("there is no such investigation")
        return result

    async def _load_groups(self, principal: Principal, investigation_id: str) -> list[AlertGroup]:
        groups = await load_alert_groups(self._dependencies.document_store, investigation_id)
        return [group for group in groups if principal.can_access_service(group.first.service)]

    async def _build_view(self, principal: Principal, result: Result) -> Investigation:
        groups = await self._load_groups(principal, result.id)
        alert_count = summarize_alerts(groups, result.id) if groups else None
        result = filter_result(principal, result)
        similar_incidents = result.similar
        if (
            alert_count
            and alert_count.previous
            and all(incident.id != alert_count.previous for incident in similar_incidents)
        ):
            similar_incidents = (SimilarIncident(id=alert_count.previous), *similar_incidents)
        return Investigation(**(dict(result) | {"similar": similar_incidents}), alerts=alert_count)

"""Ingestion of alerts and changes."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta

from ruleout.messages import AlertReceived
from ruleout.model.alert import CHANGES_COLLECTION, Alert, Change
from ruleout.ports.document_store import Record
from ruleout.ports.event_store import ConflictError
from ruleout_gateway.application.dependencies import ApplicationDependencies
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.auth.pagination import Page, load_record_page
from ruleout_gateway.auth.principals import Action, Principal

MAX_MESSAGE_BYTES = 512 * 1024
"""Half of the default maximum payload of NATS."""
BATCH_PAUSE_SECONDS = 0.005
"""Lets the event loop serve other requests. In one process, publishing groups a batch without suspending."""
CHANGE_TTL = timedelta(days=90)


class AlertIngestion:
    def __init__(self, dependencies: ApplicationDependencies, access_controller: AccessController) -> None:
        self._dependencies, self._access_controller = dependencies, access_controller

    async def ingest_events(
        self,
        principal: Principal,
        alerts: Sequence[Alert] = (),
        changes: Sequence[Change] = (),
        truncated_count: int = 0,
    ) -> None:
        """Store `alerts` and `changes` durably. After a partial failure, the caller can safely resend all of them."""
        await self._access_controller.require_permission(principal, Action.SEND)
        for service in {event.service for event in alerts} | {event.component for event in changes}:
            await self._access_controller.require_service_access(principal, Action.SEND, service)
        now = self._dependencies.clock()
        for index, batch in enumerate(_split_into_batches(tuple(alerts))):
            if index:
                await asyncio.sleep(BATCH_PAUSE_SECONDS)
            await self._dependencies.bus.publish(
                AlertReceived(alerts=batch, unlisted=truncated_count, at=now, sender=principal.name)
            )
        for change in changes:
            time = change.time or now
            body = change.model_copy(update={"time": time, "sender": principal.name}).model_dump_json()
            tags = (change.component,) if change.component else ()
            with suppress(ConflictError):
                await self._dependencies.document_store.put(
                    CHANGES_COLLECTION, Record(change.id, 1, time, body, tags, now + CHANGE_TTL)
                )

    async def list_changes(
        self, principal: Principal, service: str | None, limit: int, cursor: str | None
    ) -> Page[Change]:
        await self._access_controller.require_permission(principal, Action.READ)
        await self._access_controller.require_service_access(principal, Action.READ, service)
        return await load_record_page(
            self._dependencies.document_store, CHANGES_COLLECTION, Change, limit, cursor, service
        )


def _split_into_batches(alerts: tuple[Alert, ...]) -> Iterator[tuple[Alert, ...]]:
    """Yield batches of at most MAX_MESSAGE_BYTES. A single alert always fits, because its text is truncated."""
    start = batch_bytes = 0
    for index, alert in enumerate(alerts):
        alert_bytes = len(alert.model_dump_json().encode()) if len(alerts) > 1 else 0
        if batch_bytes + alert_bytes > MAX_MESSAGE_BYTES:
            yield alerts[start:index]
            start, batch_bytes = index, 0
        batch_bytes += alert_bytes
    if alerts:
        yield alerts[start:]

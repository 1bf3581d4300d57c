"""Publishes the unanswered tasks of running investigations again after the bus may have lost them."""

import asyncio
import logging
from datetime import UTC, datetime

from ruleout.errors import UnavailableError
from ruleout.ports.bus import Bus
from ruleout.ports.event_store import EventStore
from ruleout_orchestrator.runtime.deadlines import DeadlineMonitor
from ruleout_orchestrator.runtime.service import Orchestrator

POLL_INTERVAL_SECONDS = 1.0
END_OF_TIME = datetime.max.replace(tzinfo=UTC)

log = logging.getLogger(__name__)


class TaskReconciler:
    def __init__(self, store: EventStore, bus: Bus, orchestrator: Orchestrator, deadlines: DeadlineMonitor) -> None:
        self._store, self._bus, self._orchestrator, self._deadlines = store, bus, orchestrator, deadlines

    async def run(self) -> None:
        """Reconcile whenever the bus has a new stream, and at startup, since the previous stream is then unknown."""
        reconciled_stream_id = None
        while True:
            if (stream_id := self._bus.get_stream_id()) != reconciled_stream_id:
                self._deadlines.restart_deadlines()
                try:
                    # Exactly the investigations with unanswered tasks have a deadline.
                    for deadline in await self._store.list_expired_deadlines(END_OF_TIME):
                        await self._publish_unanswered_tasks(deadline.investigation)
                    reconciled_stream_id = stream_id
                except UnavailableError as error:
                    log.warning("Unanswered tasks will be published later: %s", error)
            await asyncio.sleep(POLL_INTERVAL_SECONDS)

    async def _publish_unanswered_tasks(self, investigation: str) -> None:
        try:
            for task in await self._orchestrator.list_unanswered_tasks(investigation):
                await self._bus.publish(task.message, deduplication_id=task.id)
        except UnavailableError:
            raise
        except Exception:
            log.exception("The tasks of %s were not published again", investigation)

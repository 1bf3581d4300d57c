"""Check whether this process can accept work, for `/readyz` and for its heartbeats."""

import asyncio
import logging
from contextlib import suppress
from itertools import count
from uuid import uuid4

from ruleout.errors import UnavailableError
from ruleout.ports.bus import Bus
from ruleout.ports.event_store import EventStore
from ruleout.ports.heartbeats import HEARTBEAT_INTERVAL_SECONDS, Heartbeat, HeartbeatStore
from ruleout.resilience.single_flight import SingleFlight

PROBE_TIMEOUT_SECONDS = 4

log = logging.getLogger("ruleout")


class ReadinessProbe:
    def __init__(self, bus: Bus, store: EventStore) -> None:
        self._bus, self._store = bus, store
        # `/readyz` needs no token, so concurrent requests share one probe.
        self._probes = SingleFlight[str | None]()
        self._last_error: str | None = None

    async def is_ready(self) -> bool:
        """Return whether the bus and the store accept writes. Log each change, with its cause."""
        error = await self._probes.run(None, self._probe_back_ends)
        if error and not self._last_error:
            log.warning("Not ready: %s", error)
        elif self._last_error and not error:
            log.info("Ready again")
        self._last_error = error
        return error is None

    async def send_heartbeats(self, heartbeats: HeartbeatStore, workers: tuple[str, ...]) -> None:
        """Report `workers` as available until cancelled. Each failure starts a new session."""
        while True:
            session = uuid4().hex
            with suppress(UnavailableError):
                for sequence in count():
                    await asyncio.sleep(HEARTBEAT_INTERVAL_SECONDS)
                    if not await self.is_ready():
                        break
                    await heartbeats.put(Heartbeat(session, sequence, workers))

    async def _probe_back_ends(self) -> str | None:
        back_end = "bus"
        try:
            async with asyncio.timeout(PROBE_TIMEOUT_SECONDS):
                await self._bus.ping()
                back_end = "store"
                await self._store.ping()
        except TimeoutError:
            return f"the {back_end} did not respond within {PROBE_TIMEOUT_SECONDS} s"
        except UnavailableError as error:
            return str(error)
        return None

"""Index lessons and runbooks before an investigation needs them, and apply deletions."""

import asyncio
import logging
import time
from contextlib import suppress

from ruleout.errors import UnavailableError
from ruleout.messages import Message
from ruleout.ports.bus import Subscription
from ruleout_learning.knowledge_search import StoredKnowledgeSearch

POLL_INTERVAL_SECONDS = 5
"""Polling is needed because commands write to the store without publishing on the bus."""
VERIFY_INTERVAL_SECONDS = 600

log = logging.getLogger(__name__)


class Indexer:
    def __init__(self, knowledge_search: StoredKnowledgeSearch) -> None:
        self._knowledge_search, self._change_event = knowledge_search, asyncio.Event()

    def get_subscriptions(self) -> list[Subscription]:
        return [Subscription("learning", "feedback", self._handle_feedback, broadcast=True)]

    async def run(self) -> None:
        verify_at, is_failing = 0.0, False
        while True:
            self._change_event.clear()
            verify = time.monotonic() >= verify_at
            try:
                if await self._knowledge_search.sync_index(verify=verify) and verify:
                    verify_at = time.monotonic() + VERIFY_INTERVAL_SECONDS
                is_failing = False
            except UnavailableError as error:
                if not is_failing:
                    log.warning("Index update failed and will be retried: %s", error)
                is_failing = True
            except Exception:
                log.exception("Indexing failed and will be retried")
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_INTERVAL_SECONDS):
                    await self._change_event.wait()

    async def _handle_feedback(self, message: Message) -> list[Message]:
        self._change_event.set()
        return []

"""Deletes data that is older than the retention settings allow."""

import asyncio
import logging
from datetime import datetime, timedelta

from ruleout.clock import Clock
from ruleout.config.settings import RetentionSettings
from ruleout.errors import UnavailableError
from ruleout.ports.blobs import BlobStore
from ruleout.ports.document_store import DocumentStore
from ruleout.ports.event_store import EventStore

PURGE_INTERVAL_SECONDS = 600

log = logging.getLogger(__name__)


async def purge_expired_data(
    store: EventStore, document_store: DocumentStore, blobs: BlobStore, retention: RetentionSettings, now: datetime
) -> None:
    await document_store.delete_expired(now)
    await blobs.delete_older_than(now - timedelta(hours=retention.cache_hours), caches_only=True)
    days = retention.investigation_days
    if days and (count := await store.delete_finished(now - timedelta(days))):
        log.info("Removed %d investigations older than %g days", count, days)
    days = retention.effective_data_days
    if days and (count := await blobs.delete_older_than(now - timedelta(days))):
        log.info("Removed %d stored files older than %g days", count, days)


async def run_purge_loop(
    store: EventStore, document_store: DocumentStore, blobs: BlobStore, retention: RetentionSettings, clock: Clock
) -> None:
    while True:
        try:
            await purge_expired_data(store, document_store, blobs, retention, clock())
        except UnavailableError as error:
            log.warning("Old data will be removed later: %s", error)
        await asyncio.sleep(PURGE_INTERVAL_SECONDS)

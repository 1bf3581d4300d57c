"""Measure the size and growth of the database and the blobs."""

from datetime import datetime, timedelta

from ruleout.model.storage_usage import GROWTH_WINDOW_DAYS, StorageUsage
from ruleout.ports.blobs import BlobStore
from ruleout.ports.document_store import DocumentStore


async def measure_storage_usage(document_store: DocumentStore, blobs: BlobStore, now: datetime) -> StorageUsage:
    since = now - timedelta(days=GROWTH_WINDOW_DAYS)
    database = await document_store.measure_database(since)
    data, cache_bytes = await blobs.measure_usage(since)
    return StorageUsage(
        database_bytes=database.total_bytes,
        data_bytes=data.total_bytes,
        cache_bytes=cache_bytes,
        growth_bytes_per_day=(database.recent_bytes + data.recent_bytes) // GROWTH_WINDOW_DAYS,
    )

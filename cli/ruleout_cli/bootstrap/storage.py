"""Open the configured store and bus. Imports are deferred, so that read-only commands load no heavy package."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ruleout.adapters.filesystem.blobs import FileBlobStore
from ruleout.adapters.memory.bus import LocalBus
from ruleout.adapters.memory.heartbeats import InMemoryHeartbeatStore
from ruleout.adapters.sqlite.connection import BLOBS_DIRECTORY, DATABASE_FILENAME, SqliteDatabase
from ruleout.adapters.sqlite.document_store import SqliteDocumentStore
from ruleout.adapters.sqlite.event_store import SqliteEventStore
from ruleout.clock import Clock, get_utc_now
from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout.ports.blobs import BlobStore
from ruleout.ports.bus import Bus
from ruleout.ports.document_store import DocumentStore
from ruleout.ports.event_store import EventStore
from ruleout.ports.heartbeats import HeartbeatStore

if TYPE_CHECKING:
    from ruleout.ports.bulk_transfer import BulkTransfer
    from ruleout_learning.knowledge_search import StoredKnowledgeSearch


@dataclass(frozen=True)
class Storage:
    store: EventStore
    records: DocumentStore
    blobs: BlobStore
    heartbeats: HeartbeatStore


@asynccontextmanager
async def open_storage(settings: Settings) -> AsyncIterator[Storage]:
    if settings.mongo_url:
        from ruleout.adapters.mongo.blobs import GridFsBlobStore
        from ruleout.adapters.mongo.connection import open_database
        from ruleout.adapters.mongo.document_store import MongoDocumentStore
        from ruleout.adapters.mongo.event_store import MongoEventStore
        from ruleout.adapters.mongo.heartbeats import MongoHeartbeatStore

        async with open_database(settings.mongo_url.get_secret_value()) as mongo:
            heartbeats = MongoHeartbeatStore(mongo)
            yield Storage(MongoEventStore(mongo), MongoDocumentStore(mongo), GridFsBlobStore(mongo), heartbeats)
        return
    blobs = _create_data_directory(settings)
    with closing(SqliteDatabase(settings.data / DATABASE_FILENAME)) as database:
        yield Storage(SqliteEventStore(database), SqliteDocumentStore(database), blobs, InMemoryHeartbeatStore())


@asynccontextmanager
async def open_bulk_transfer(settings: Settings) -> "AsyncIterator[BulkTransfer]":
    if settings.mongo_url:
        from ruleout.adapters.mongo.bulk_transfer import MongoBulkTransfer
        from ruleout.adapters.mongo.connection import open_database

        # A restore can rename its staging collections only if the targets do not exist; otherwise it must copy them.
        async with open_database(settings.mongo_url.get_secret_value(), create_collections=False) as mongo:
            yield MongoBulkTransfer(mongo)
        return
    from ruleout.adapters.sqlite.bulk_transfer import SqliteBulkTransfer

    _create_data_directory(settings)
    yield SqliteBulkTransfer(settings.data)


def has_store(settings: Settings) -> bool:
    return bool(settings.mongo_url) or (settings.data / DATABASE_FILENAME).exists()


def describe_store(settings: Settings) -> str:
    return "the MongoDB database" if settings.mongo_url else str(settings.data)


def _create_data_directory(settings: Settings) -> FileBlobStore:
    try:
        settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileBlobStore(settings.data / BLOBS_DIRECTORY)
    except OSError as error:
        raise InputError(f"data directory {settings.data}: {error.strerror}; set RULEOUT_DATA to another") from error


def create_bus(settings: Settings, storage: Storage, clock: Clock, *, replays: bool = True) -> Bus:
    if settings.nats_url:
        from ruleout.adapters.nats.bus import JetStreamBus

        url = settings.nats_url.get_secret_value()
        return JetStreamBus(url, settings.nats, settings.retries, storage.blobs, storage.records, clock)
    return LocalBus(storage.records, settings.retries, clock, enable_replay=replays)


@asynccontextmanager
async def open_bus(settings: Settings) -> AsyncIterator[Bus]:
    """Yield the servers' bus, for a command that subscribes to nothing."""
    async with open_storage(settings) as storage:
        bus = create_bus(settings, storage, get_utc_now, replays=False)
        await bus.start()
        try:
            yield bus
        finally:
            await bus.stop()


def create_knowledge_search(
    settings: Settings, records: DocumentStore, clock: Clock, *, use_qdrant: bool
) -> "StoredKnowledgeSearch":
    """Create the search over lessons and runbooks.

    Commands pass `use_qdrant=False`, since an in-memory search is faster than importing the Qdrant client.
    """
    from ruleout.adapters.memory.vector_index import InMemoryVectorIndex
    from ruleout_learning.knowledge_search import StoredKnowledgeSearch

    qdrant = None
    if use_qdrant and settings.qdrant_url:
        from ruleout.adapters.qdrant.vector_index import QdrantVectorIndex

        qdrant = QdrantVectorIndex(settings.qdrant_url.get_secret_value(), settings.qdrant)
    return StoredKnowledgeSearch(
        records, clock, settings.learning, settings.data / "models", InMemoryVectorIndex(), qdrant
    )

"""The MongoDB connection. No other module imports the driver."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from typing import Any

from bson import ObjectId as ObjectId
from gridfs.errors import NoFile as NoFile
from motor.motor_asyncio import AsyncIOMotorClient, AsyncIOMotorDatabase, AsyncIOMotorGridFSBucket
from pymongo import IndexModel, errors

from ruleout.errors import InputError, UnavailableError
from ruleout.ports.event_store import ConflictError

BsonDocument = dict[str, Any]
Database = AsyncIOMotorDatabase[BsonDocument]
GridFsBucket = AsyncIOMotorGridFSBucket

FORMAT_VERSION = 1
SERVER_SELECTION_TIMEOUT_MS = 5000
NEWEST_FIRST = [("at", -1), ("key", -1)]
INDEXES = {
    "investigations": [
        IndexModel(NEWEST_FIRST),
        IndexModel([("status", 1), *NEWEST_FIRST]),
        IndexModel([("service", 1), *NEWEST_FIRST]),
        IndexModel("timer.due", sparse=True),
        IndexModel("outbox.id", sparse=True),
        IndexModel("outbox.owner", sparse=True),
        IndexModel("outbox.until", sparse=True),
    ],
    "events": [IndexModel("investigation")],
    "records": [
        IndexModel([("collection", 1), ("key", 1)], unique=True),
        IndexModel([("collection", 1), *NEWEST_FIRST]),
        IndexModel([("collection", 1), ("tags", 1), *NEWEST_FIRST]),
        IndexModel("expires"),
    ],
    "blobs.files": [IndexModel([("filename", 1), ("uploadDate", 1)])],
    "blobs.chunks": [IndexModel([("files_id", 1), ("n", 1)], unique=True)],
}
COLLECTIONS = ("blobs.chunks", "blobs.files", "events", "records", "investigations")
"""In restore order: referenced collections first, and those that trigger a server's work last."""
CHUNK_BYTES = 255 * 1024
RESTORE_MARKER_ID, STAGING_PREFIX = "restore", "restoring."
"""The id of the restore marker in `meta`, and the name prefix of a restore's staging collections."""

_NO_SUCH_COLLECTION, _COLLECTION_EXISTS, _SOURCE_DROPPED, _DUPLICATE_KEY = 26, 48, 175, 11000
_RETRY_DELAYS_SECONDS = (0, 0.1, 1, 2, 4, 8, 16, 32)


@contextmanager
def translate_errors() -> Iterator[None]:
    """Translate driver errors into the ports' errors."""
    try:
        yield
    except errors.DuplicateKeyError as error:
        raise ConflictError from error
    except errors.DocumentTooLarge as error:
        raise InputError("MongoDB: the document exceeds the 16 MB size limit") from error
    except (errors.PyMongoError, NoFile) as error:
        if isinstance(error, errors.BulkWriteError) and _has_duplicate_key(error):
            raise ConflictError from error
        raise UnavailableError(f"MongoDB: {type(error).__name__}: {str(error)[:120]}") from error


def _has_duplicate_key(error: errors.BulkWriteError) -> bool:
    return any(write_error["code"] == _DUPLICATE_KEY for write_error in error.details["writeErrors"])


@asynccontextmanager
async def open_database(url: str, *, create_collections: bool = True) -> AsyncIterator[Database]:
    """Connect to `url`, which also specifies credentials, TLS and the database name."""
    try:
        # Without `journal`, a killed server loses the writes that it acknowledged in its last 100 ms.
        client = AsyncIOMotorClient[BsonDocument](
            url, tz_aware=True, journal=True, serverSelectionTimeoutMS=SERVER_SELECTION_TIMEOUT_MS
        )
        database = client.get_default_database("ruleout")
    except (errors.PyMongoError, ValueError, OSError) as error:
        # The driver's own message may quote a part of the password.
        raise InputError(f"RULEOUT_MONGO_URL is not a usable MongoDB URL ({type(error).__name__})") from None
    with closing(client):
        with translate_errors():
            format_update = {"$setOnInsert": {"format": FORMAT_VERSION}}
            format_document = await database.meta.find_one_and_update({"_id": "format"}, format_update, upsert=True)
            if format_document and format_document["format"] > FORMAT_VERSION:
                raise InputError(
                    f"MongoDB: written in format {format_document['format']} by a newer Ruleout than this one"
                )
            await finish_restore(database)
            for name in COLLECTIONS if create_collections else ():
                await database[name].create_indexes(INDEXES[name])
        yield database


async def finish_restore(database: Database) -> None:
    """Promote the staging collections of a committed restore. Several processes may run this concurrently."""
    if marker := await database.meta.find_one({"_id": RESTORE_MARKER_ID, "whole": True}):
        for name in COLLECTIONS:
            for delay in _RETRY_DELAYS_SECONDS:
                await asyncio.sleep(delay)
                if await _try_promote_collection(database, f"{STAGING_PREFIX}{marker['owner']}.{name}", name):
                    break
            else:
                raise UnavailableError(f"MongoDB: the restore cannot promote collection {name} yet; try again")
        await database.meta.delete_one(marker)


async def _try_promote_collection(database: Database, staging_name: str, name: str) -> bool:
    """Rename or merge `staging_name` into `name`. Return False on a conflict with a concurrent process."""
    try:
        await database[staging_name].rename(name)
    except errors.OperationFailure as error:
        if error.code == _COLLECTION_EXISTS:
            return await _try_merge_collection(database, staging_name, name)
        if error.code != _NO_SUCH_COLLECTION:
            raise
    return True


async def _try_merge_collection(database: Database, staging_name: str, name: str) -> bool:
    """Merge `staging_name` into `name`, which is never replaced because a running server may write to it."""
    await database[name].create_indexes(INDEXES[name])
    merge_stage = {
        "into": name,
        "on": ["collection", "key"] if name == "records" else "_id",
        "whenMatched": "keepExisting",
    }
    try:
        await database[staging_name].aggregate([{"$merge": merge_stage}]).to_list(None)
    except errors.OperationFailure as error:
        if error.code in (_DUPLICATE_KEY, _SOURCE_DROPPED):
            return False
        raise
    await database.drop_collection(staging_name)
    return True

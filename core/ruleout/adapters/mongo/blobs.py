"""The blob store of the cluster mode."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from ruleout.adapters.mongo.connection import BsonDocument, Database, GridFsBucket, NoFile, translate_errors
from ruleout.errors import UnavailableError
from ruleout.ports.blobs import CACHE_NAME_PATTERN, BlobUsage, StoredSize


class GridFsBlobStore:
    """A blob store in GridFS, which exposes a file only when it is complete. A read returns the newest version."""

    def __init__(self, database: Database) -> None:
        self._bucket, self._files = GridFsBucket(database, "blobs"), database["blobs.files"]
        self._chunks = database["blobs.chunks"]

    async def put(self, name: str, content: bytes) -> None:
        with translate_errors():
            previous_ids = await self._files.distinct("_id", {"filename": name})
            await self._bucket.upload_from_stream(name, content)
            await self._delete_files(previous_ids)

    async def get(self, name: str) -> bytes | None:
        with translate_errors():
            newest_file = await self._files.find_one({"filename": name}, sort=[("uploadDate", -1), ("_id", -1)])
            if newest_file is None:
                return None
            # The bucket's download stream would query the file again, and most blobs have one chunk.
            chunks = await self._chunks.find({"files_id": newest_file["_id"]}, sort=[("n", 1)]).to_list(None)
        content = b"".join(chunk["data"] for chunk in chunks)
        if len(content) != newest_file["length"]:
            raise UnavailableError(f"MongoDB: the blob {name} was replaced or deleted while it was read")
        return content

    async def delete_older_than(self, cutoff: datetime, *, caches_only: bool = False) -> int:
        query: BsonDocument = {"uploadDate": {"$lt": cutoff}}
        if caches_only:
            query["filename"] = {"$regex": CACHE_NAME_PATTERN.pattern}
        with translate_errors():
            expired_ids = [file["_id"] async for file in self._files.find(query, ["_id"])]
            await self._delete_files(expired_ids)
        return len(expired_ids)

    async def measure_usage(self, since: datetime) -> BlobUsage:
        is_cache = {"$regexMatch": {"input": "$filename", "regex": CACHE_NAME_PATTERN.pattern}}
        recent_length = {"$cond": [{"$gte": ["$uploadDate", since]}, "$length", 0]}
        group_stage = {"$group": {"_id": is_cache, "total": {"$sum": "$length"}, "recent": {"$sum": recent_length}}}
        sizes = dict.fromkeys((False, True), StoredSize(0, 0))
        with translate_errors():
            async for group in self._files.aggregate([group_stage]):
                sizes[group["_id"]] = StoredSize(group["total"], group["recent"])
        return BlobUsage(data=sizes[False], cache_bytes=sizes[True].total_bytes)

    async def _delete_files(self, file_ids: list[Any]) -> None:
        for file_id in file_ids:
            with suppress(NoFile):
                await self._bucket.delete(file_id)

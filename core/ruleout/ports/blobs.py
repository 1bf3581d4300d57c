"""Storage for bulk data, which is never sent over the bus."""

import re
from datetime import datetime
from typing import NamedTuple, Protocol

CACHE_SUFFIX = ".cache"
CACHE_NAME_PATTERN = re.compile(r"\.[0-9a-f]{12}\.(?:features|findings|analysis)|\.cache$")
"""Matches blobs that are recomputed when missing: the agents' artifacts, and names with CACHE_SUFFIX."""


def is_cache_blob(name: str) -> bool:
    return CACHE_NAME_PATTERN.search(name) is not None


class StoredSize(NamedTuple):
    total_bytes: int
    recent_bytes: int
    """The part of `total_bytes` that was written since a given time."""


class BlobUsage(NamedTuple):
    data: StoredSize
    cache_bytes: int


class BlobStore(Protocol):
    async def put(self, name: str, content: bytes) -> None:
        """Write `content` under `name`, replacing any existing blob atomically."""

    async def get(self, name: str) -> bytes | None: ...

    async def delete_older_than(self, cutoff: datetime, *, caches_only: bool = False) -> int:
        """Delete the blobs last written before `cutoff` and return their count."""

    async def measure_usage(self, since: datetime) -> BlobUsage: ...

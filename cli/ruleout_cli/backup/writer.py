"""Write a backup. Each chunk is a separate gzip member, so that chunks are compressed in parallel."""

import gzip
import logging
import os
from collections import deque
from collections.abc import AsyncIterable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from hashlib import sha256
from importlib.metadata import version
from typing import BinaryIO

from msgspec.json import encode

from ruleout.errors import InputError
from ruleout.ports.blobs import is_cache_blob
from ruleout.ports.bulk_transfer import StoredBlob, StoredInvestigation, StoredItem
from ruleout_cli.backup.file_format import (
    FORMAT_VERSION,
    MAX_BLOB_BYTES,
    MAX_COMPRESSION_RATIO,
    MAX_LINE_BYTES,
    MIB,
    BlobLine,
    Header,
    ItemCounts,
    Trailer,
    is_blob_name,
)

CHUNK_BYTES = MIB
COMPRESSION_THREAD_COUNT = min(4, os.cpu_count() or 1)
COMPRESSION_LEVEL = 1

log = logging.getLogger(__name__)


async def write_backup(items: AsyncIterable[StoredItem], file: BinaryIO, now: datetime) -> ItemCounts:
    item_counts = ItemCounts()
    with ThreadPoolExecutor(COMPRESSION_THREAD_COUNT) as pool:
        writer = _ParallelGzipWriter(file, pool)
        writer.write(encode(Header(FORMAT_VERSION, now.timestamp(), version("ruleout"))) + b"\n")
        async for item in items:
            if isinstance(item, StoredBlob):
                if is_cache_blob(item.name):
                    continue
                if not is_blob_name(item.name):
                    log.warning("Skipping blob %r: a restore would reject its name", item.name[:80])
                    continue
                _check_size(f"the blob {item.name!r}", item.size, MAX_BLOB_BYTES)
                writer.write(encode(BlobLine(item.name, item.at, item.size)) + b"\n")
                writer.write(item.content)
                writer.write(b"\n")
                item_counts["blob"] += 1
                continue
            kind, name = ("investigation", item.id) if isinstance(item, StoredInvestigation) else ("record", item.key)
            line = encode(item) + b"\n"
            _check_size(f"the {kind} {name!r}", len(line), MAX_LINE_BYTES)
            writer.write(line)
            item_counts[kind] += 1
        writer.write(encode(Trailer(writer.digest.hexdigest())) + b"\n")
        writer.finish()
    return item_counts


def _check_size(description: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{description} is larger than the {limit // MIB} MiB limit of a backup item")


class _ParallelGzipWriter:
    def __init__(self, file: BinaryIO, pool: ThreadPoolExecutor) -> None:
        self._file, self._pool = file, pool
        self._buffer, self._pending_chunks = bytearray(), deque[Future[bytes]]()
        self.digest = sha256()

    def write(self, data: bytes) -> None:
        self.digest.update(data)
        for offset in range(0, len(data), CHUNK_BYTES):
            self._buffer += data[offset : offset + CHUNK_BYTES]
            if len(self._buffer) >= CHUNK_BYTES:
                self._submit_chunk(max_pending_count=2 * COMPRESSION_THREAD_COUNT)

    def finish(self) -> None:
        self._submit_chunk(max_pending_count=0)
        self._file.flush()

    def _submit_chunk(self, max_pending_count: int) -> None:
        self._pending_chunks.append(self._pool.submit(_compress_chunk, self._buffer))
        self._buffer = bytearray()
        while len(self._pending_chunks) > max_pending_count:
            self._file.write(self._pending_chunks.popleft().result())


def _compress_chunk(chunk: bytearray) -> bytes:
    """Return `chunk` as a gzip member, uncompressed if it would exceed MAX_COMPRESSION_RATIO."""
    compressed = gzip.compress(chunk, COMPRESSION_LEVEL, mtime=0)
    return compressed if len(compressed) * MAX_COMPRESSION_RATIO >= len(chunk) else gzip.compress(chunk, 0, mtime=0)

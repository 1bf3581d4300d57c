"""The blob store of the one-process mode: files in the data directory."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from ruleout.errors import UnavailableError
from ruleout.ports.blobs import BlobUsage, StoredSize, is_cache_blob

if TYPE_CHECKING:
    from ruleout.ports.bulk_transfer import StoredBlob

MAX_INLINE_BYTES = 2**20
"""A blob up to this size is read or written on the event loop, which is faster than a handoff to a thread."""


class FileBlobStore:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        directory.mkdir(exist_ok=True)

    async def put(self, name: str, content: bytes) -> None:
        if len(content) <= MAX_INLINE_BYTES:
            self._write_blob(name, content)
        else:
            await asyncio.to_thread(self._write_blob, name, content)

    def _write_blob(self, name: str, content: bytes) -> None:
        temporary_path = self._directory / f"{token_hex()}.part"
        try:
            temporary_path.touch(mode=0o600)
            temporary_path.write_bytes(content)
            temporary_path.replace(self._get_path(name))
        except OSError as error:
            temporary_path.unlink(missing_ok=True)
            raise UnavailableError(f"{self._directory}: {error.strerror}") from error

    async def get(self, name: str) -> bytes | None:
        path = self._get_path(name)
        try:
            is_small = path.stat().st_size <= MAX_INLINE_BYTES
            return path.read_bytes() if is_small else await asyncio.to_thread(path.read_bytes)
        except FileNotFoundError:
            return None

    async def delete_older_than(self, cutoff: datetime, *, caches_only: bool = False) -> int:
        return await asyncio.to_thread(self._delete_older_than, cutoff.timestamp(), caches_only)

    async def measure_usage(self, since: datetime) -> BlobUsage:
        return await asyncio.to_thread(self._measure_usage, since.timestamp())

    def iter_blobs(self) -> "Iterator[StoredBlob]":
        from ruleout.ports.bulk_transfer import StoredBlob  # noqa: PLC0415

        # Deduplicate the names first, since a directory listing may repeat a file that is replaced concurrently.
        for name in sorted({filename for filename in os.listdir(self._directory) if filename.endswith(".blob")}):  # noqa: PTH208
            with suppress(FileNotFoundError), (self._directory / name).open("rb", buffering=0) as file:
                yield StoredBlob(unquote(name.removesuffix(".blob")), os.fstat(file.fileno()).st_mtime, file.readall())

    def create_blob(self, blob: "StoredBlob") -> None:
        """Write `blob` non-atomically, for a directory without readers. Raise FileExistsError if it exists."""
        with open(self._get_path(blob.name), "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(blob.content)
            file.flush()
            os.utime(file.fileno(), (blob.at, blob.at))

    def move_blobs_from(self, directory: Path) -> None:
        """Move every blob here from `directory`, which must be on the same file system."""
        for path in directory.iterdir():
            path.replace(self._directory / path.name)

    def _delete_older_than(self, cutoff: float, caches_only: bool) -> int:
        deleted_count = 0
        with os.scandir(self._directory) as entries:
            for entry in entries:
                if entry.name.endswith((".blob", ".part")) and (not caches_only or _is_cache_file(entry.name)):
                    with suppress(FileNotFoundError):  # another process may share the directory
                        if entry.stat().st_mtime < cutoff:
                            Path(entry).unlink()
                            deleted_count += 1
        return deleted_count

    def _measure_usage(self, since: float) -> BlobUsage:
        total_bytes = recent_bytes = cache_bytes = 0
        with os.scandir(self._directory) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    status = entry.stat()
                    if _is_cache_file(entry.name):
                        cache_bytes += status.st_size
                    else:
                        total_bytes += status.st_size
                        recent_bytes += status.st_size if status.st_mtime >= since else 0
        return BlobUsage(StoredSize(total_bytes, recent_bytes), cache_bytes)

    def _get_path(self, name: str) -> Path:
        return self._directory / f"{quote(name, safe='')}.blob"


def _is_cache_file(filename: str) -> bool:
    """Return whether `filename` holds a cache blob or the remainder of an interrupted write."""
    return filename.endswith(".part") or is_cache_blob(filename.removesuffix(".blob"))

"""Read, decompress and decode files within the size limits."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

import webencodings  # type: ignore[import-untyped]

from ruleout.errors import InputError
from ruleout.redaction import redact
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.input_file import FileError

BLOCK_BYTES = 8 * limits.MIB
_HEAD_BYTES = 2**16
GZIP_MAGIC = b"\x1f\x8b"
_MAX_GZIP_RATIO = 1032

T = TypeVar("T")


def read_text(path: Path) -> str:
    """Return the content of the text file at `path`, which may be gzipped. Raise `InputError` on failure."""
    return parse_text_file("".join, path)


def parse_text_file(parse: Callable[[Iterator[str]], T], path: Path) -> T:
    """Return the result of `parse` on the text blocks of the file at `path`. Raise `InputError` on failure."""
    try:
        return parse(iter_text_blocks(path))
    except FileError as error:
        raise InputError(redact(f"{path}: {error}")) from None


def read_head(path: Path) -> bytes:
    """Return enough of the start of the file at `path` to detect its format."""
    return b"".join(islice(_iter_decompressed_blocks(path, _HEAD_BYTES), 1))


def decode_text(data: bytes) -> str:
    return str(webencodings.decode(data, "utf-8")[0])


def read_utf8(path: Path, max_bytes: int | None = None) -> bytearray:
    """Return the text file at `path` as UTF-8, which takes less memory than a `str` and needs no second copy."""
    content = bytearray()
    for block in iter_text_blocks(path, max_bytes):
        content += block.encode()
    return content


def iter_text_blocks(path: Path, max_bytes: int | None = None) -> Iterator[str]:
    blocks: Iterator[str] = webencodings.iter_decode(iter_byte_blocks(path, max_bytes), "utf-8")[0]
    return blocks


def iter_byte_blocks(path: Path, max_bytes: int | None = None) -> Iterator[bytes]:
    """Yield the decompressed content in blocks. Raise `FileError` before the first if it exceeds `max_bytes`."""
    return _iter_decompressed_blocks(path, BLOCK_BYTES, max_bytes or limits.MAX_FILE_BYTES)


def _iter_decompressed_blocks(path: Path, block_bytes: int, max_bytes: int | None = None) -> Iterator[bytes]:
    try:
        if path.exists() and not path.is_file():
            raise FileError("is not a regular file")
        with path.open("rb") as file:
            size = path.stat().st_size
            is_compressed = file.peek(2).startswith(GZIP_MAGIC)
            stream = gzip.GzipFile(fileobj=file) if is_compressed else file
            if max_bytes and is_compressed and size * _MAX_GZIP_RATIO > max_bytes:
                # gzip stores the size modulo 4 GiB and only for the last member, so decompress and discard to measure
                # it.
                size = stream.seek(max_bytes + 1)
                stream.seek(0)
            if max_bytes:
                limits.check_size(size, max_bytes)
            while block := stream.read(block_bytes):
                yield block
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise FileError("is a gzip file that is damaged or cut short") from None
    except OSError as error:
        raise FileError(f"cannot be read: {error.strerror}") from None

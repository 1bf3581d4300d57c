"""Read and validate a backup, which is untrusted input."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from hashlib import sha256
from typing import BinaryIO, cast

from msgspec import MsgspecError, Struct
from msgspec.json import Decoder

from ruleout.errors import InputError
from ruleout.messages import MESSAGE_TYPES, DeadlinePassed, decode_message
from ruleout.ports.bulk_transfer import StoredBlob, StoredInvestigation, StoredItem, StoredRecord
from ruleout_cli.backup.file_format import (
    FORMAT_VERSION,
    MAX_COMPRESSION_RATIO,
    MAX_LINE_BYTES,
    MIB,
    BlobLine,
    Header,
    ItemCounts,
    Trailer,
    is_blob_name,
)

MAX_HEADER_BYTES = 4096
DECOMPRESSION_ALLOWANCE_BYTES = 8 * MIB
"""Bytes allowed beyond MAX_COMPRESSION_RATIO, so that any tool can recompress a small backup."""


class _Envelope(Struct):
    type: str
    investigation: str


_HEADER_DECODER, _ENVELOPE_DECODER = Decoder(Header), Decoder(_Envelope)
_LINE_DECODER = Decoder[StoredInvestigation | StoredRecord | BlobLine | Trailer](
    StoredInvestigation | StoredRecord | BlobLine | Trailer
)


class BackupReader:
    """Reads the header on construction. Items are verified only once `iter_items` is exhausted without an error."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name, self.item_counts = name, ItemCounts()
        self._compressed_stream = _CountingReader(file)
        self._stream = gzip.GzipFile(fileobj=cast(BinaryIO, self._compressed_stream), mode="rb")
        self._digest, self._decompressed_size = sha256(), 0
        with self._translate_errors():
            try:
                line = self._stream.readline(MAX_HEADER_BYTES)
                header = _HEADER_DECODER.decode(line)
            except (gzip.BadGzipFile, MsgspecError, UnicodeError, RecursionError):
                raise InputError(f"{name} is not a Ruleout backup") from None
        if header.format > FORMAT_VERSION:
            raise InputError(
                f"{name} was written in format {header.format} by a newer Ruleout; "
                f"this one reads format {FORMAT_VERSION}"
            )
        self._digest.update(line)
        self.created_at = datetime.fromtimestamp(header.at, UTC)

    def iter_items(self, *, validate_fully: bool = False) -> Iterator[StoredItem]:
        """Yield the items of the backup, and raise InputError if it is corrupt.

        Unless `validate_fully` is set, an event log without a timer is only checked for known message types, which is
        much faster.
        """
        with self._translate_errors():
            while not isinstance(item := _LINE_DECODER.decode(line := self._read_line()), Trailer):
                self._digest.update(line)
                if isinstance(item, BlobLine):
                    yield self._read_blob(item)
                elif isinstance(item, StoredInvestigation):
                    yield self._validate_investigation(item, validate_fully or item.timer is not None)
                else:
                    self.item_counts["record"] += 1
                    yield item
            if item.sha256 != self._digest.hexdigest():
                raise self.create_corruption_error("its checksum does not match")
            if self._stream.read(1):
                raise self.create_corruption_error("there is data after the trailer")

    def create_corruption_error(self, reason: str) -> InputError:
        return InputError(f"{self.name} is damaged: {reason}")

    def _read_line(self) -> bytes:
        chunks = [self._count_bytes(self._stream.readline(MIB))]
        while not chunks[-1].endswith(b"\n"):
            if len(chunks) * MIB >= MAX_LINE_BYTES:
                raise self.create_corruption_error(f"a line is longer than {MAX_LINE_BYTES // MIB} MiB")
            chunks.append(self._count_bytes(self._stream.readline(MIB)))
        return b"".join(chunks)

    def _read_blob(self, line: BlobLine) -> StoredBlob:
        if not is_blob_name(line.name):
            raise self.create_corruption_error(f"{line.name[:80]!r} cannot be the name of a blob")
        offsets = range(0, line.size, MIB)
        content = b"".join(self._count_bytes(self._stream.read(min(MIB, line.size - offset))) for offset in offsets)
        self._digest.update(content)
        self._digest.update(self._count_bytes(self._stream.read(1)))
        self.item_counts["blob"] += 1
        return StoredBlob(line.name, line.at, content)

    def _validate_investigation(self, investigation: StoredInvestigation, validate_fully: bool) -> StoredInvestigation:
        try:
            investigation_ids = {_parse_investigation_id(entry.body, validate_fully) for entry in investigation.entries}
            investigation_ids |= {
                investigation.summary.id,
                *(decode_message(message.body).investigation for message in investigation.letters),
            }
            if investigation.timer:
                investigation_ids.add(DeadlinePassed.model_validate_json(investigation.timer.body).investigation)
        except (ValueError, MsgspecError):
            raise InputError(
                f"{self.name}: investigation {investigation.id[:80]!r} cannot be read; "
                f"it is damaged, or from a newer Ruleout"
            ) from None
        if investigation_ids != {investigation.id}:
            raise self.create_corruption_error(
                f"investigation {investigation.id[:80]!r} contains another investigation's data"
            )
        self.item_counts["investigation"] += 1
        return investigation

    def _count_bytes(self, chunk: bytes) -> bytes:
        if not chunk:
            raise EOFError
        self._decompressed_size += len(chunk)
        if (
            self._decompressed_size
            > MAX_COMPRESSION_RATIO * self._compressed_stream.size + DECOMPRESSION_ALLOWANCE_BYTES
        ):
            raise InputError(
                f"{self.name} unpacks to more than {MAX_COMPRESSION_RATIO} times its size, which is the limit"
            )
        return chunk

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except EOFError:
            raise InputError(f"{self.name} is truncated") from None
        except (gzip.BadGzipFile, zlib.error, MsgspecError, UnicodeError, RecursionError) as error:
            raise self.create_corruption_error(str(error)[:120]) from None
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror}") from error


def _parse_investigation_id(body: str, validate_fully: bool) -> str:
    if not validate_fully and (envelope := _ENVELOPE_DECODER.decode(body)).type in MESSAGE_TYPES:
        return envelope.investigation
    return decode_message(body).investigation


class _CountingReader:
    """Counts the bytes read, since a pipe does not support `tell`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.size = file, 0

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        self.size += len(data)
        return data

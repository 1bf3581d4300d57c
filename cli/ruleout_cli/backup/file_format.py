"""The backup format: gzipped JSON lines with a header, one line per item and a trailer.

A blob's bytes follow its line.
"""

from collections import Counter
from typing import Annotated
from urllib.parse import quote

from msgspec import Meta, Struct

from ruleout.ports.bulk_transfer import EpochSeconds
from ruleout_gateway.formats.message_text import format_count

FORMAT_VERSION = 1
MIB = 2**20
MAX_LINE_BYTES = 128 * MIB
MAX_BLOB_BYTES = 2048 * MIB
MAX_BLOB_NAME_LENGTH = 250
"""Measured after URL quoting. The name and its suffix must fit in a file name."""
MAX_COMPRESSION_RATIO = 100
"""Upper bound on decompressed size divided by compressed size, for any part of a backup."""


class Header(Struct, tag="ruleout-backup"):
    """The first line. Every later format version must start with these fields."""

    format: int
    at: EpochSeconds
    ruleout: str
    """The Ruleout version that wrote the backup."""


class BlobLine(Struct, tag="blob", forbid_unknown_fields=True):
    name: str
    at: EpochSeconds
    size: Annotated[int, Meta(ge=0, le=MAX_BLOB_BYTES)]


class Trailer(Struct, tag="end", forbid_unknown_fields=True):
    sha256: str
    """Checksum of all decompressed bytes before this line."""


def is_blob_name(name: str) -> bool:
    """Return whether `name` is a valid blob name. Path traversal is rejected, although no store uses it as a path."""
    segments = name.replace("\\", "/").split("/")
    return (
        bool(segments[0])
        and ".." not in segments
        and "\0" not in name
        and len(quote(name, safe="")) <= MAX_BLOB_NAME_LENGTH
    )


class ItemCounts(Counter[str]):
    def __str__(self) -> str:
        kinds = ("investigation", "record", "blob")
        return ", ".join(format_count(self[kind], kind) for kind in kinds)

"""Cursor pagination of lists ordered by time and key. Rows inserted between requests do not shift pages."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from ruleout.errors import InputError
from ruleout.model.alert import Identifier
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.ports.document_store import DocumentStore

DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 500

CursorPosition = tuple[datetime, str]
Item = TypeVar("Item")
Stored = TypeVar("Stored", bound=FrozenModel)

_POSITION_ADAPTER: TypeAdapter[CursorPosition] = TypeAdapter(tuple[UtcDatetime, Identifier])


class Page(FrozenModel, Generic[Item]):
    items: tuple[Item, ...]
    next: str | None = None
    """The `cursor` of the next page, or null on the last."""


def decode_cursor(cursor: str | None) -> CursorPosition | None:
    try:
        return _POSITION_ADAPTER.validate_json(urlsafe_b64decode(cursor + "==")) if cursor else None
    except ValueError:
        raise InputError("the cursor is not the `next` of an earlier page") from None


def encode_next_cursor(rows: Sequence[Item], limit: int, get_position: Callable[[Item], CursorPosition]) -> str | None:
    """Return the cursor of the next page, or None on the last page. Fetch `limit` + 1 `rows` for this."""
    if len(rows) <= limit:
        return None
    return urlsafe_b64encode(_POSITION_ADAPTER.dump_json(get_position(rows[limit - 1]))).decode().rstrip("=")


async def load_record_page(
    document_store: DocumentStore,
    collection: str,
    model_type: type[Stored],
    limit: int,
    cursor: str | None,
    tag: str | None,
) -> Page[Stored]:
    rows = await document_store.find(collection, limit + 1, tag=tag, before=decode_cursor(cursor))
    items = tuple(model_type.model_validate_json(record.body) for record in rows[:limit])
    return Page(items=items, next=encode_next_cursor(rows, limit, lambda record: (record.at, record.key)))

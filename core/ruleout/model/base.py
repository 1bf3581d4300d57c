"""The base class of every domain value and message."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


def _to_utc(time: datetime) -> datetime:
    try:
        return time.replace(tzinfo=UTC) if time.tzinfo is None else time.astimezone(UTC)
    except OverflowError:
        raise ValueError("the time is out of range") from None


UtcDatetime = Annotated[datetime, AfterValidator(_to_utc)]
"""An instant in UTC. A time without an offset is taken as UTC."""


class FrozenModel(BaseModel):
    """Immutable and compared by content. Unknown fields are ignored, so an older reader accepts a newer writer."""

    model_config = ConfigDict(frozen=True, defer_build=True, serialize_by_alias=True)

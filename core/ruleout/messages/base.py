"""The base classes of messages, and their decoding."""

from enum import StrEnum
from typing import Any, ClassVar

from pydantic import Field, computed_field
from pydantic_core import from_json

from ruleout.model.base import FrozenModel

EXTRACTOR_POOL = "extractor"
"""The agent pool that fetches and parses tables."""
REASONER_POOL = "reasoner"
"""The agent pool that correlates findings, orients and disproves. Every analyst has a pool under its own name."""
EXPERT_POOL = "expert"
"""The agent pool that calls language models."""

MESSAGE_TYPES: dict[str, type["Message"]] = {}


class Stage(StrEnum):
    OBSERVE = "observe"
    ORIENT = "orient"
    DECIDE = "decide"
    DISPROVE = "disprove"
    CONCLUDE = "conclude"
    CONSULT = "consult"
    VOTE = "vote"


class Message(FrozenModel, validate_by_name=True):
    topic: ClassVar[str]

    version: int = 1
    investigation: str
    trace: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """A W3C `traceparent`, where tracing is on."""

    def __init_subclass__(cls, topic: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if topic:
            cls.topic = topic
            MESSAGE_TYPES[cls.__name__] = cls

    @computed_field  # type: ignore[prop-decorator]
    @property
    def type(self) -> str:
        return self.__class__.__name__

    @property
    def key(self) -> str:
        return self.investigation

    @property
    def subject(self) -> str:
        return f"ruleout.{self.topic}.{self.key}"


def decode_message(body: str | bytes) -> Message:
    """Parse `body`, the output of `model_dump_json`. Raise ValueError unless it is a known message."""
    fields = from_json(body)
    name = fields.get("type") if isinstance(fields, dict) else None
    if not isinstance(name, str) or name not in MESSAGE_TYPES:
        raise ValueError(f"unknown message type {name!r}")
    return MESSAGE_TYPES[name].model_validate(fields)


class StageMessage(Message):
    round: int = 1
    """Increments whenever a stage is re-entered. A reply carries the round of its task."""

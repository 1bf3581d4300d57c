"""The message bus between services. Delivery is at least once, so every handler is idempotent."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from ruleout.messages import Message

MAX_CONCURRENT_HANDLERS = 16
"""The limit per subscription and process."""

Handler = Callable[[Message], Awaitable[Sequence[Message]]]
"""Returns the replies to a message. The bus publishes them before it acknowledges the message."""


@dataclass(frozen=True, eq=False)
class Subscription:
    """A consumer group's subscription to a topic. Replicas in the same `group` share its messages.

    A failed handler is retried with exponential backoff, and then the message becomes a dead letter. An outage is not
    caused by the message, so it consumes no attempt.
    """

    group: str
    topic: str
    handler: Handler
    key: str = "*"
    fallback: Handler | None = None
    """Returns substitute replies for a dead-lettered message, so that no consumer waits for the real ones."""
    broadcast: bool = False
    """Deliver at most once to every connected replica. Use it for notifications, never for tasks."""


@dataclass(frozen=True)
class DeadLetter:
    id: str
    at: datetime
    group: str
    subject: str
    error: str
    body: str
    """The body as received. It may not be a valid message."""


class Bus(Protocol):
    def subscribe(self, subscription: Subscription) -> None:
        """Register `subscription`. Must be called before `start`."""

    async def start(self) -> None: ...

    async def drain(self) -> None:
        """Stop consuming and wait for in-flight messages to finish. Publishing remains available."""

    async def stop(self) -> None:
        """Stop the bus and release in-flight messages to another replica."""

    async def publish(self, message: Message, deduplication_id: str | None = None) -> None:
        """Publish `message` and return once it is durable, or raise UnavailableError.

        The bus may drop a message whose `deduplication_id` it has seen recently.
        """

    async def ping(self) -> None:
        """Raise UnavailableError if the bus cannot accept messages."""

    def get_stream_id(self) -> str | None:
        """Return a value that changes when the bus has lost its messages and recovered, or None if it holds none."""

    async def get_backlog(self) -> dict[str, int]:
        """Return the count of messages that no handler has started, by consumer group, across all processes."""

    async def count_dead_letters(self) -> int: ...

    async def list_dead_letters(self, limit: int) -> list[DeadLetter]:
        """Return up to `limit` dead letters, oldest first."""

    async def replay_dead_letter(self, dead_letter: DeadLetter) -> None:
        """Redeliver `dead_letter` only to the group that failed on it, and remove it from the dead letters."""

    async def discard_dead_letter(self, dead_letter: DeadLetter) -> None: ...

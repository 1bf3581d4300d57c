"""Each investigation's Slack thread, and the deliveries that are pending for it."""

from contextlib import suppress

from pydantic import Field

from ruleout.clock import Clock
from ruleout.model.base import FrozenModel
from ruleout.ports.document_store import DocumentStore, Record
from ruleout.ports.event_store import ConflictError
from ruleout_gateway.notifications.channels.slack.blocks import SlackMessage
from ruleout_gateway.notifications.outbox import RECORD_TTL, Delivery, Outbox, OutboxCollection

THREADS_COLLECTION = "slack-threads"


class SlackThread(FrozenModel, validate_by_name=True):
    investigation: str
    channel: str
    """Empty until the alerting service, which determines the channel, is known."""
    request_key: str | None = Field(default=None, alias="asked")
    """The idempotency key of the Slack message that requested the investigation."""
    root: str | None = None
    """The timestamp of the thread's first message: the user's question, or else Ruleout's own message."""
    message: str | None = None
    content_digest: str = Field(default="", alias="shown")
    """A digest of the message's current content."""
    verdict_key: str = Field(default="", alias="answer")
    """The status, awaited input and root cause last shown. A change triggers a notification."""


class ThreadReply(FrozenModel):
    channel: str
    root: str | None
    post: SlackMessage


class SlackDelivery(Delivery):
    """A reply to post, or else the investigation whose message must be updated."""

    reply: ThreadReply | None = None
    investigation: str = ""

    @property
    def is_repeatable(self) -> bool:
        return self.reply is None


class SlackThreadStore:
    def __init__(self, document_store: DocumentStore, clock: Clock) -> None:
        self._document_store = document_store
        self._clock = clock
        self.outbox = Outbox(document_store, clock, OutboxCollection.SLACK, SlackDelivery)

    async def get_thread(self, investigation_id: str) -> SlackThread | None:
        record = await self._document_store.get(THREADS_COLLECTION, investigation_id)
        return None if record is None else SlackThread.model_validate_json(record.body)

    async def find_thread(self, channel: str, root_ts: str) -> SlackThread | None:
        """Return the thread record of the newest investigation at `channel` and `root_ts`, or None."""
        matches = await self._document_store.find(THREADS_COLLECTION, 1, tag=f"{channel}/{root_ts}")
        return SlackThread.model_validate_json(matches[0].body) if matches else None

    async def create_thread(self, thread: SlackThread) -> None:
        """Store `thread`, unless its investigation already has one."""
        with suppress(ConflictError):
            await self._put_thread(thread, None)

    async def save_thread(self, thread: SlackThread) -> None:
        await self._put_thread(thread, await self._document_store.get(THREADS_COLLECTION, thread.investigation))

    async def enqueue_reply(self, key: str, reply: ThreadReply) -> None:
        """Enqueue `reply`, unless a reply with `key` exists."""
        await self.outbox.enqueue_delivery(f"reply.{key}", SlackDelivery(reply=reply))

    async def has_replied(self, key: str) -> bool:
        return await self.outbox.has_delivery(f"reply.{key}")

    async def enqueue_update(self, investigation_id: str) -> None:
        """Enqueue an update of the message of `investigation_id`. Pending updates are coalesced."""
        await self.outbox.enqueue_delivery(investigation_id, SlackDelivery(investigation=investigation_id))

    async def _put_thread(self, thread: SlackThread, previous_record: Record | None) -> None:
        now = self._clock()
        tags = (f"{thread.channel}/{thread.root}",) if thread.root else ()
        version, created_at = (previous_record.version + 1, previous_record.at) if previous_record else (1, now)
        await self._document_store.put(
            THREADS_COLLECTION,
            Record(thread.investigation, version, created_at, thread.model_dump_json(), tags, now + RECORD_TTL),
        )

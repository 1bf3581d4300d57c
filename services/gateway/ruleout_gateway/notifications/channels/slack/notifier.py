"""Connect Slack to the bus and the outbox, and keep each investigation's thread up to date."""

from hashlib import blake2b

from ruleout.clock import Clock
from ruleout.config.settings import Settings
from ruleout.messages import AlertsGrouped, Message, Updated
from ruleout.model.verdict import Result
from ruleout.ports.bus import Subscription
from ruleout.ports.document_store import DocumentStore
from ruleout.ports.event_store import EventStore
from ruleout_gateway.notifications.channels.slack import blocks, messages
from ruleout_gateway.notifications.channels.slack.client import (
    SLACK_ERRORS,
    TIMEOUT_SECONDS,
    SlackClient,
    describe_error,
    get_retry_after_seconds,
    is_retryable,
)
from ruleout_gateway.notifications.channels.slack.threads import (
    SlackDelivery,
    SlackThread,
    SlackThreadStore,
    ThreadReply,
)
from ruleout_gateway.notifications.delivery import (
    DeliveryError,
    DeliveryLoop,
    DeliveryPolicy,
    NotReadyError,
    RateLimitedError,
)
from ruleout_gateway.notifications.shadow_mode import SuppressedNotifications, SuppressionStore
from ruleout_gateway.reports import message_text
from ruleout_gateway.reports.progress import describe_event

TOPICS = ("groups", "hypotheses", "shortlists", "updates", "verdicts")
POLICY = DeliveryPolicy(
    lease_seconds=4 * TIMEOUT_SECONDS,
    retry_delays_seconds=(0.25, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600),
    batch_size=20,
    is_ordered=True,
)


class SlackNotifier:
    def __init__(self, store: EventStore, document_store: DocumentStore, clock: Clock, settings: Settings) -> None:
        assert settings.slack
        self._store = store
        self._settings = settings.slack
        self._public_url = settings.api.public_url
        self._slack_client = SlackClient(settings.slack)
        self._threads = SlackThreadStore(document_store, clock)
        self._suppressions = SuppressionStore(document_store, clock)
        self._is_shadow_mode = settings.rollout.shadow
        self.delivery_loop = DeliveryLoop(
            self._threads.outbox, self._send_delivery, POLICY, clock, is_shadow_mode=self._is_shadow_mode
        )

    def get_subscriptions(self) -> list[Subscription]:
        return [Subscription("slack", topic, self.handle_message) for topic in TOPICS]

    async def handle_message(self, message: Message) -> list[Message]:
        """Enqueue an update of the investigation's thread.

        Only alerts start a thread. An investigation started through another transport is posted only if it is
        escalated.
        """
        if self._is_shadow_mode:
            return []
        investigation_id = message.investigation
        thread = await self._threads.get_thread(investigation_id)
        if isinstance(message, AlertsGrouped):
            needs_thread = (self._settings.channel or self._settings.channels) and not (thread and thread.message)
            if needs_thread and not await self._suppressions.get_suppressed(investigation_id):
                await self._threads.create_thread(SlackThread(investigation=investigation_id, channel=""))
                await self._threads.enqueue_update(investigation_id)
        elif thread or (isinstance(message, Updated) and await self._is_escalated(investigation_id)):
            await self._threads.enqueue_update(investigation_id)
        return []

    async def _is_escalated(self, investigation_id: str) -> bool:
        result = await self._store.get_result(investigation_id)
        return bool(result and result.escalations)

    async def _send_delivery(self, key: str, delivery: SlackDelivery) -> None:
        try:
            if delivery.reply:
                await self._slack_client.post_once(key, delivery.reply, delivery.first_attempt_at)
            else:
                await self._update_investigation(delivery)
        except SLACK_ERRORS as error:
            if retry_after_seconds := get_retry_after_seconds(error):
                raise RateLimitedError(retry_after_seconds) from None
            raise DeliveryError(f"Slack: {describe_error(error)} for {key}", is_retryable=is_retryable(error)) from None

    async def _update_investigation(self, delivery: SlackDelivery) -> None:
        result = await self._store.get_result(delivery.investigation)
        if result is None:
            raise NotReadyError(f"Slack: investigation {delivery.investigation} is not stored")
        thread = await self._threads.get_thread(result.id)
        is_unannounced_member = result.merged_into and not (thread and thread.message)
        if (
            thread
            and not is_unannounced_member
            and (channel := thread.channel or self._settings.select_channel(result.incident.service))
        ):
            thread = await self._post_or_edit_message(thread.model_copy(update={"channel": channel}), result, delivery)
        await self._enqueue_escalations(result, thread if thread and thread.message else None)

    async def _post_or_edit_message(self, thread: SlackThread, result: Result, delivery: SlackDelivery) -> SlackThread:
        entries = await self._store.list_entries(result.id) if result.is_in_progress else []
        progress = describe_event(entries[-1].event) if entries else None
        content = messages.build_incident_message(result, progress, self._build_page_url(result))
        content_digest = blake2b(content.model_dump_json().encode(), digest_size=8).hexdigest()
        verdict_state = result.status, result.waiting_for, result.root_cause and result.root_cause.key
        verdict_key = thread.verdict_key if result.is_in_progress else repr(verdict_state)
        message_ts = thread.message
        if message_ts is None:
            reply = ThreadReply(channel=thread.channel, root=thread.root, post=content)
            message_ts = await self._slack_client.post_once(result.id, reply, delivery.first_attempt_at)
            if delivery.first_attempt_at:
                # The existing message may show an earlier stage.
                await self._slack_client.edit_message(thread.channel, message_ts, content)
        elif content_digest != thread.content_digest:
            await self._slack_client.edit_message(thread.channel, message_ts, content)
            if verdict_key != thread.verdict_key and not result.merged_into:
                # Slack does not notify users of an edit.
                note = blocks.build_note(message_text.format_headline(result))
                notification = ThreadReply(channel=thread.channel, root=thread.root, post=note)
                await self._threads.enqueue_reply(f"{result.id}.{content_digest}", notification)
        changes = {
            "root": thread.root or message_ts,
            "message": message_ts,
            "content_digest": content_digest,
            "verdict_key": verdict_key,
        }
        thread = thread.model_copy(update=changes)
        await self._threads.save_thread(thread)
        return thread

    async def _enqueue_escalations(self, result: Result, thread: SlackThread | None) -> None:
        """Enqueue each escalation for its owner's channel, or else as a mention where the incident is discussed."""
        if not result.escalations:
            return
        first_index = (await self._suppressions.get_suppressed(result.id) or SuppressedNotifications()).escalations
        for index, escalation in enumerate(result.escalations[first_index:], first_index):
            owner, root_ts = self._settings.owners.get(escalation.owner), None
            if owner and owner[0] in "CG":
                channel, owner = owner, None
            elif thread:
                channel, root_ts = thread.channel, thread.root
            else:
                channel = self._settings.select_channel(result.incident.service) or ""
            if channel:
                content = messages.build_escalation_message(result, escalation, owner, self._build_page_url(result))
                reply = ThreadReply(channel=channel, root=root_ts, post=content)
                await self._threads.enqueue_reply(f"{result.id}.escalation.{index}", reply)

    def _build_page_url(self, result: Result) -> str | None:
        return message_text.build_page_url(result, self._public_url)

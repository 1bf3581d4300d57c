"""Translate Slack messages and button clicks into calls to the shared use cases."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import timedelta, timezone, tzinfo

from ruleout.clock import Clock
from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout.model.role import Role
from ruleout.model.verdict import Result
from ruleout_gateway.application.action_parser import USAGE_BY_VERB, parse_user_action, split_command_line
from ruleout_gateway.application.answering import MAX_QUESTION_LENGTH
from ruleout_gateway.application.pasted_data import decode_pasted_text
from ruleout_gateway.application.schemas import SearchQuery
from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.auth.errors import RequestRejectedError
from ruleout_gateway.auth.principals import Principal
from ruleout_gateway.notifications.channels.slack import blocks, messages
from ruleout_gateway.notifications.channels.slack.blocks import SlackMessage
from ruleout_gateway.notifications.channels.slack.client import SlackClient
from ruleout_gateway.notifications.channels.slack.threads import SlackThread, SlackThreadStore, ThreadReply
from ruleout_gateway.reports import message_text
from ruleout_gateway.transports.slack.question_parser import parse_question

QUESTION_HELP = "Name the service, as in: why is checkout slow in namespace shop since 10:05? Or write service=NAME."
STEERING_HELP = (
    f"Ask me about the verdict, or say: {', '.join(USAGE_BY_VERB.values())}. Add “because …” to give a reason."
)

_CODE_BLOCK_PATTERN = re.compile(r"```\n?(.*?)```", re.DOTALL)
_NEW_INVESTIGATION_PATTERN = re.compile(r"(?i)investigate\b")


@dataclass(frozen=True)
class EventOrigin:
    """The user, channel and thread of a Slack event."""

    workspace: str
    user: str
    channel: str
    root_ts: str
    """The timestamp of the thread to reply in."""
    key: str
    """The idempotency key, which is the same in every redelivery of the event."""


@dataclass(frozen=True)
class IncomingMessage:
    text: str
    """The text as typed, without Slack's encoding and the mention of Ruleout."""
    is_mention: bool
    file_urls: list[str] = field(default_factory=list)


class ConversationHandler:
    def __init__(
        self,
        application: Application,
        threads: SlackThreadStore,
        clock: Clock,
        settings: Settings,
        slack_client: SlackClient,
    ) -> None:
        assert settings.slack
        self._application = application
        self._threads = threads
        self._clock = clock
        self._settings = settings
        self._slack_client = slack_client
        self._responders = settings.slack.responders

    async def handle_message(self, origin: EventOrigin, message: IncomingMessage) -> None:
        if await self._threads.has_replied(origin.key):
            return
        thread = await self._threads.find_thread(origin.channel, origin.root_ts)
        if thread and not (message.is_mention or await self._is_supplied_data(thread, message)):
            return
        if thread and thread.request_key != origin.key and not _NEW_INVESTIGATION_PATTERN.match(message.text):
            async with self._authenticate_user(origin) as (principal, _):
                await self._handle_thread_reply(
                    principal,
                    origin,
                    await self._application.investigations.get(principal, thread.investigation),
                    message,
                )
        elif message.is_mention:
            async with self._authenticate_user(origin) as (principal, time_zone):
                await self._start_investigation(principal, origin, message.text, time_zone)

    async def handle_button(self, origin: EventOrigin, payload: messages.ButtonPayload) -> None:
        async with self._authenticate_user(origin) as (principal, _):
            if payload.act:
                await self._application.steering.submit_action(
                    principal, payload.investigation, payload.act, origin.key
                )
            else:
                result = await self._application.investigations.get(principal, payload.investigation)
                await self._enqueue_reply(
                    origin,
                    messages.build_alternatives_message(
                        result, message_text.build_page_url(result, self._settings.api.public_url)
                    ),
                )

    async def _is_supplied_data(self, thread: SlackThread, message: IncomingMessage) -> bool:
        """Return whether `message`, which does not mention the bot, supplies data to the investigation.

        Users also talk to each other in the thread, so it must contain a file or a code block, and either start with
        `supply` or arrive while the investigation is waiting for data.
        """
        if not (message.file_urls or _CODE_BLOCK_PATTERN.search(message.text)):
            return False
        if message.text.lower().startswith("supply"):
            return True
        return await self._application.investigations.is_waiting_for_data(thread.investigation)

    async def _start_investigation(
        self, principal: Principal, origin: EventOrigin, text: str, time_zone: tzinfo
    ) -> None:
        investigations, calls = (
            self._application.investigations,
            self._settings.grouping.calls | self._settings.topology,
        )
        known_services = {
            summary.service
            for summary in (await investigations.search(principal, SearchQuery())).items
            if summary.service
        }
        known_services.update(calls, *calls.values(), self._settings.steering.owners)
        request = parse_question(text, self._clock(), time_zone, known_services)
        if request is None:
            raise InputError(QUESTION_HELP)
        investigation = await self._application.launcher.create(principal, request, origin.key)
        await self._threads.create_thread(
            SlackThread(
                investigation=investigation.id, channel=origin.channel, root=origin.root_ts, request_key=origin.key
            )
        )
        await investigations.publish_update(principal, investigation.id)

    async def _handle_thread_reply(
        self, principal: Principal, origin: EventOrigin, result: Result, message: IncomingMessage
    ) -> None:
        pasted_texts = ["\n".join(code_blocks)] if (code_blocks := _CODE_BLOCK_PATTERN.findall(message.text)) else []
        pasted_texts += [decode_pasted_text(await self._slack_client.download_file(url)) for url in message.file_urls]
        line = message.text.partition("```")[0].strip()
        verb = next(iter(line.lower().split()), "")
        if pasted_texts:
            tokens, reason = split_command_line(line) if verb == "supply" else (["supply"], line or None)
            for index, text in enumerate(pasted_texts):
                await self._application.steering.submit_action(
                    principal, result.id, parse_user_action(result, tokens, reason, text), f"{origin.key}.{index}"
                )
        elif verb == "supply":
            raise InputError("put the data in a code block, or attach it as a file")
        elif verb in USAGE_BY_VERB and not line.endswith("?"):
            if not self._application.steering.has_recorded_action(principal, result, origin.key):
                await self._application.steering.submit_action(
                    principal, result.id, parse_user_action(result, *split_command_line(line)), origin.key
                )
        elif verb in ("", "help"):
            await self._enqueue_reply(origin, blocks.build_note(STEERING_HELP))
        else:
            await self._enqueue_reply(
                origin,
                messages.build_answer_message(
                    await self._application.questions.respond_to_question(
                        principal, result.id, line[:MAX_QUESTION_LENGTH]
                    )
                ),
            )

    @asynccontextmanager
    async def _authenticate_user(self, origin: EventOrigin) -> AsyncIterator[tuple[Principal, tzinfo]]:
        """Yield the user's principal and time zone, and reply with the reason if their request is rejected."""
        user_info = await self._slack_client.fetch_user(origin.user)
        is_member = user_info.get("team_id") == origin.workspace and not (
            user_info.get("is_restricted") or user_info.get("is_bot")
        )
        is_responder = origin.user in self._responders if self._responders else is_member
        # The ingest role can neither read nor steer, so every request of a non-responder is denied and audited.
        role = Role.RESPONDER if is_responder else Role.INGEST
        principal = Principal(
            f"{user_info.get('name', '')} ({origin.user})".strip(), role, origin=f"slack {origin.channel}"
        )
        try:
            yield principal, timezone(timedelta(seconds=user_info.get("tz_offset") or 0))
        except (InputError, RequestRejectedError) as error:
            reason = str(error) if is_responder else "you are not one of Ruleout's responders"
            await self._enqueue_reply(origin, blocks.build_note(f"Not done: {reason}"))

    async def _enqueue_reply(self, origin: EventOrigin, message: SlackMessage) -> None:
        await self._threads.enqueue_reply(
            origin.key, ThreadReply(channel=origin.channel, root=origin.root_ts, post=message)
        )

"""The Bolt app, which verifies signatures and acknowledges events from the Events API or Socket Mode."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from fastapi import FastAPI, Request, Response
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.adapter.starlette.async_handler import AsyncSlackRequestHandler
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltContext
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_client import AsyncWebClient
from starlette.routing import Route

from ruleout.clock import Clock
from ruleout.config.settings import Settings
from ruleout.errors import UnavailableError
from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.notifications.channels.slack.client import SLACK_ERRORS, SlackClient, describe_error
from ruleout_gateway.notifications.channels.slack.messages import ButtonPayload
from ruleout_gateway.notifications.channels.slack.threads import SlackThreadStore
from ruleout_gateway.transports.base.error_responses import WEBHOOKS_PATH_PREFIX
from ruleout_gateway.transports.slack.conversation import ConversationHandler, EventOrigin, IncomingMessage

EVENTS_PATH = f"{WEBHOOKS_PATH_PREFIX}slack"
ACK_TIMEOUT_SECONDS = 2
"""Slack allows three seconds. Slower work continues after the acknowledgement."""
SHUTDOWN_TIMEOUT_SECONDS = 5

_ENCODED_LINK_PATTERN = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_USER_MESSAGE_SUBTYPES = (None, "file_share", "thread_broadcast")

log = logging.getLogger(__name__)


@asynccontextmanager
async def serve_slack(
    http_app: FastAPI, application: Application, threads: SlackThreadStore, clock: Clock, settings: Settings
) -> AsyncIterator[None]:
    assert settings.slack
    secret, app_token = settings.slack.signing_secret, settings.slack.app_token
    slack_client = SlackClient(settings.slack)
    listeners = _Listeners(ConversationHandler(application, threads, clock, settings, slack_client), slack_client)
    # Process before acknowledging, so that Slack redelivers an event that could not be stored.
    app = AsyncApp(
        client=AsyncWebClient(base_url=slack_client.client.base_url),
        authorize=lambda: listeners.authorize(),  # Bolt would try to inject a method's `self`
        signing_secret=secret.get_secret_value() if secret else "",
        request_verification_enabled=secret is not None,
        ssl_check_enabled=False,
        process_before_response=True,
    )
    app.event("app_mention")(listeners.handle_mention)
    app.event("message")(listeners.handle_message)
    app.action(re.compile(""))(listeners.handle_button)
    if secret:
        http_app.router.routes.insert(0, _create_events_route(app))
    socket_handler = AsyncSocketModeHandler(app, app_token.get_secret_value()) if app_token else None
    # Connecting retries forever, and the API must not wait for Slack.
    connect_task = asyncio.create_task(socket_handler.connect_async()) if socket_handler else None  # type: ignore[no-untyped-call]
    try:
        yield
    finally:
        if socket_handler and connect_task:
            connect_task.cancel()
            await socket_handler.close_async()  # type: ignore[no-untyped-call]
        await listeners.drain_tasks()


def _create_events_route(app: AsyncApp) -> Route:
    handler = AsyncSlackRequestHandler(app)

    async def receive_event(request: Request) -> Response:
        # Bolt decodes the body and the timestamp before it checks the signature.
        with suppress(ValueError, TypeError, AttributeError):
            return await handler.handle(request)
        return Response(status_code=400)

    return Route(EVENTS_PATH, receive_event, methods=["POST"])


class _Listeners:
    def __init__(self, conversation: ConversationHandler, slack_client: SlackClient) -> None:
        self._conversation, self._slack_client = conversation, slack_client
        self._identity: AuthorizeResult | None = None
        self._tasks_by_key: dict[str, asyncio.Task[None]] = {}

    async def authorize(self) -> AuthorizeResult:
        """Return the bot's identity, or raise UnavailableError.

        Bolt's default would acknowledge, and thus lose, an event that arrives while Slack's API is failing.
        """
        if self._identity is None:
            try:
                response = await self._slack_client.client.auth_test()
            except SLACK_ERRORS as error:
                raise UnavailableError(f"Slack's auth.test failed: {describe_error(error)}") from None
            self._identity = AuthorizeResult.from_auth_test_response(auth_test_response=response)
        return self._identity

    async def handle_mention(self, event: dict[str, Any], context: AsyncBoltContext) -> None:
        await self._dispatch_message(event, context, is_mention=True)

    async def handle_message(self, event: dict[str, Any], context: AsyncBoltContext) -> None:
        """Handle a thread reply, unless it mentions the bot: a mention also arrives as a separate event."""
        if event.get("thread_ts") and f"<@{context.bot_user_id}" not in event.get("text", ""):
            await self._dispatch_message(event, context, is_mention=False)

    async def handle_button(
        self, ack: AsyncAck, body: dict[str, Any], action: dict[str, Any], context: AsyncBoltContext
    ) -> None:
        message, channel = body["message"], body["channel"]["id"]
        root_ts, key = message.get("thread_ts") or message["ts"], f"{channel}.{action['action_ts']}"
        origin = EventOrigin(_get_workspace_id(context), body["user"]["id"], channel, root_ts, key)
        await self._run_until_ack_deadline(
            key, self._conversation.handle_button(origin, ButtonPayload.model_validate_json(action["value"]))
        )
        await ack()

    async def drain_tasks(self) -> None:
        if self._tasks_by_key:
            _, pending_tasks = await asyncio.wait(self._tasks_by_key.values(), timeout=SHUTDOWN_TIMEOUT_SECONDS)
            for task in pending_tasks:
                task.cancel()

    async def _dispatch_message(self, event: dict[str, Any], context: AsyncBoltContext, *, is_mention: bool) -> None:
        if event.get("bot_id") or event.get("edited") or event.get("subtype") not in _USER_MESSAGE_SUBTYPES:
            return
        channel, ts = event["channel"], event["ts"]
        origin = EventOrigin(
            _get_workspace_id(context), event["user"], channel, event.get("thread_ts") or ts, f"{channel}.{ts}"
        )
        file_urls = [
            file.get("url_private", "")
            for file in event.get("files", ())
            if not file.get("mimetype", "").startswith("image/")
        ]
        text = _decode_message_text(event.get("text", "").replace(f"<@{context.bot_user_id}>", ""))
        await self._run_until_ack_deadline(
            origin.key, self._conversation.handle_message(origin, IncomingMessage(text, is_mention, file_urls))
        )

    async def _run_until_ack_deadline(self, key: str, coroutine: Coroutine[Any, Any, None]) -> None:
        """Run `coroutine` as a task, and wait up to ACK_TIMEOUT_SECONDS for it.

        If a task for `key` is still running, the event is a redelivery: wait for that task instead.
        """
        if task := self._tasks_by_key.get(key):
            coroutine.close()
        else:
            task = self._tasks_by_key[key] = asyncio.create_task(coroutine)
            task.add_done_callback(lambda _: self._handle_task_done(key))
        if (await asyncio.wait([task], timeout=ACK_TIMEOUT_SECONDS))[0]:
            task.result()

    def _handle_task_done(self, key: str) -> None:
        task = self._tasks_by_key.pop(key)
        if not task.cancelled() and (error := task.exception()):
            log.warning("Failed to process a Slack message: %s", type(error).__name__)


def _get_workspace_id(context: AsyncBoltContext) -> str:
    """Return the workspace of the bot's token, which may differ from the one in the event."""
    return (context.authorize_result and context.authorize_result.team_id) or ""


def _decode_message_text(text: str) -> str:
    """Undo Slack's encoding of `text`: it wraps anything like a URL, even in code blocks, and escapes &, < and >."""
    unlinked_text = _ENCODED_LINK_PATTERN.sub(lambda match: match[2] or match[1], text)
    return unlinked_text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()

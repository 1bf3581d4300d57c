"""The client for Slack's Web API."""

import asyncio
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import httpx2
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from ruleout.config.slack import SlackSettings
from ruleout.errors import InputError
from ruleout_gateway.application.pasted_data import check_paste_size
from ruleout_gateway.notifications.channels.slack.blocks import SlackMessage
from ruleout_gateway.notifications.channels.slack.threads import ThreadReply

TIMEOUT_SECONDS = 10
MAX_CLOCK_SKEW = timedelta(minutes=5)
SLACK_ERRORS = (SlackApiError, aiohttp.ClientError, TimeoutError)

_METADATA_EVENT_TYPE = "ruleout_post"
_TRANSIENT_ERROR_CODES = {"ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}


class SlackClient:
    def __init__(self, settings: SlackSettings) -> None:
        self._token, self._url = settings.bot_token.get_secret_value(), str(settings.api_url).rstrip("/") + "/"
        # The SDK's own retries could post twice.
        self.client = AsyncWebClient(self._token, base_url=self._url, timeout=TIMEOUT_SECONDS, retry_handlers=[])

    async def post_once(self, key: str, reply: ThreadReply, first_attempt_at: datetime | None) -> str:
        """Post `reply` and return its `ts`.

        Slack has no idempotency keys, so if `first_attempt_at` is set, first search for a message with `key`.
        """
        if first_attempt_at and (message_ts := await self._find_message(key, reply, first_attempt_at - MAX_CLOCK_SKEW)):
            return message_ts
        response = await self.client.chat_postMessage(
            channel=reply.channel,
            thread_ts=reply.root,
            text=reply.post.text,
            blocks=reply.post.blocks,
            metadata={"event_type": _METADATA_EVENT_TYPE, "event_payload": {"key": key}},
            mrkdwn=False,
            parse="none",
            unfurl_links=False,
            unfurl_media=False,
        )
        return str(response["ts"])

    async def edit_message(self, channel: str, ts: str, message: SlackMessage) -> None:
        await self.client.chat_update(channel=channel, ts=ts, text=message.text, blocks=message.blocks, parse="none")

    async def fetch_user(self, user_id: str) -> dict[str, Any]:
        return dict((await self.client.users_info(user=user_id))["user"])

    async def download_file(self, url: str) -> bytes:
        """Download `url`, or raise InputError if it is not on Slack's hosts.

        A shared file can link to any host, and the bot token must be sent only to Slack.
        """
        api_url, file_url = urlsplit(self._url), urlsplit(url)
        if file_url.scheme != api_url.scheme or file_url.netloc not in (api_url.netloc, f"files.{api_url.netloc}"):
            raise InputError("that file is not stored in Slack; paste its text instead")
        headers, content = {"Authorization": f"Bearer {self._token}"}, bytearray()
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            httpx2.AsyncClient(timeout=None, follow_redirects=False) as client,
            client.stream("GET", url, headers=headers) as response,
        ):
            if response.status_code != 200 or response.headers.get("content-type", "").lower().startswith("text/html"):
                raise InputError("Slack did not hand over that file; the app needs the files:read scope")
            async for chunk in response.aiter_bytes():
                content += chunk
                check_paste_size(len(content))
        return bytes(content)

    async def _find_message(self, key: str, reply: ThreadReply, since: datetime) -> str | None:
        parameters: dict[str, Any] = {"channel": reply.channel, "oldest": f"{since.timestamp():.6f}", "limit": 200}
        if reply.root:
            pages = await self.client.conversations_replies(ts=reply.root, include_all_metadata=True, **parameters)
        else:
            pages = await self.client.conversations_history(include_all_metadata=True, **parameters)
        async for page in pages:
            for message in page["messages"]:
                if message.get("metadata", {}).get("event_payload") == {"key": key}:
                    return str(message["ts"])
        return None


def get_retry_after_seconds(error: Exception) -> float | None:
    """Return the delay that a 429 response requests, or None for any other `error`."""
    if not (isinstance(error, SlackApiError) and _get_status_code(error) == 429):
        return None
    seconds = next((value for name, value in error.response.headers.items() if name.lower() == "retry-after"), "")
    return float(seconds) if seconds.isdigit() else 30.0


def is_retryable(error: Exception) -> bool:
    return (
        not isinstance(error, SlackApiError)
        or _get_status_code(error) >= 429
        or describe_error(error) in _TRANSIENT_ERROR_CODES
    )


def describe_error(error: Exception) -> str:
    """Return a short description of `error` without the request, which contains the token."""
    if not isinstance(error, SlackApiError):
        return type(error).__name__
    response_body = getattr(error.response, "data", None)
    return (
        str(response_body.get("error"))
        if isinstance(response_body, dict) and response_body
        else f"status {_get_status_code(error)}"
    )


def _get_status_code(error: SlackApiError) -> int:
    return int(getattr(error.response, "status_code", None) or error.response.status)

"""A fake Slack that follows its documentation: Web API limits, signed deliveries with retries, and Socket Mode."""

import hmac
import itertools
import json
import re
import time
from contextlib import asynccontextmanager
from urllib.parse import urlencode

import httpx2
from aiohttp import web

from tests.support.polling import async_wait_until

BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "xoxb-for-tests", "xapp-for-tests", "a-signing-secret"
BOT_USER_ID, TEAM_ID, CHANNEL_ID = "UBOT", "T01", "C01"
USERS = {
    "UANA": {"name": "ana", "team_id": TEAM_ID, "tz_offset": 3600},
    "UGUEST": {"name": "guest", "team_id": TEAM_ID, "is_restricted": True},
    "UOUTSIDE": {"name": "outsider", "team_id": "T99"},
}
MAX_POSTS_PER_SECOND = 3
"""Slack allows one post per second, plus a short burst."""
TIMEOUT_SECONDS = 60


def iter_nodes(value):
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from iter_nodes(child)


def validate_message(message, max_text_length):
    """Return the error code that Slack would return for `message`, or None if it is valid."""
    blocks = message.get("blocks", [])
    if len(message.get("text", "")) > max_text_length:
        return "msg_too_long"
    if len(json.dumps(blocks, ensure_ascii=False)) > 13_000:
        return "msg_blocks_too_long"
    validators = {
        "header": lambda node: node["text"]["type"] == "plain_text" and 0 < len(node["text"]["text"]) <= 150,
        "section": lambda node: 0 < len(node["text"]["text"]) <= 3000,
        "button": lambda node: 0 < len(node["text"]["text"]) <= 75 and len(node["value"]) <= 2000,
        "actions": lambda node: (
            0 < len({element["action_id"] for element in node["elements"]}) == len(node["elements"]) <= 25
        ),
        "rich_text": lambda node: (
            node["elements"] and all(element["type"].startswith("rich_text_") for element in node["elements"])
        ),
        "rich_text_list": lambda node: {element["type"] for element in node["elements"]} == {"rich_text_section"},
        "text": lambda node: node["text"],
    }
    is_valid = len(blocks) <= 50 and all(
        validators[node["type"]](node) for node in iter_nodes(blocks) if node.get("type") in validators
    )
    return None if is_valid else "invalid_blocks"


def extract_text(message):
    return "\n".join(node["text"] for node in iter_nodes(message["blocks"]) if isinstance(node.get("text"), str))


def extract_mentions_and_links(message):
    """Return the users and groups that `message` would notify, and the URLs that it links to."""
    parsed_texts = [
        message["text"],
        *(node["text"] for node in iter_nodes(message["blocks"]) if node.get("type") in ("mrkdwn", "plain_text")),
    ]
    kinds = ("user", "usergroup", "broadcast", "link")
    explicit_targets = [
        node.get(f"{node['type']}_id") or node.get("url")
        for node in iter_nodes(message["blocks"])
        if node.get("type") in kinds
    ]
    return [markup for text in parsed_texts for markup in re.findall(r"<[^>]*>", text)] + explicit_targets


class FakeSlackServer:
    def __init__(self):
        self.messages, self.errors, self.calls, self.files = [], [], [], {}
        self.injected_failures = []
        """Failures for the next posts: 429, or "lost" for a post that is stored but gets status 500."""
        self.socket, self.acknowledged_ids, self.early_retry_count = None, set(), 0
        self.url = self.request_url = None
        self._sequence, self._rate_limited_until = itertools.count(1), 0

    @asynccontextmanager
    async def serve(self):
        app = web.Application()
        app.router.add_route("*", "/api/{method}", self._handle_api_call)
        app.router.add_get("/link", self._handle_socket)
        app.router.add_get("/files/{name}", self._handle_download)
        runner = web.AppRunner(app, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield self
        finally:
            await runner.cleanup()

    def generate_timestamp(self):
        return f"{int(time.time())}.{next(self._sequence):06}"

    async def wait_for_message(self, text):
        return await async_wait_until(
            lambda: next((message for message in self.messages if text in extract_text(message)), None)
        )

    def build_event(self, text, kind="app_mention", user="UANA", **fields):
        event = {
            "type": kind,
            "user": user,
            "text": text,
            "channel": CHANNEL_ID,
            "ts": self.generate_timestamp(),
            **fields,
        }
        return {"type": "event_callback", "team_id": TEAM_ID, "event_id": f"Ev{event['ts']}", "event": event}

    async def send_user_message(self, text, **fields):
        """Deliver a user message and return its `ts`. As in Slack, a mention is sent as both event types."""
        encoded = (
            text.replace("&", "&amp;")
            .replace("<", "&lt;")
            .replace(">", "&gt;")
            .replace("@ruleout", f"<@{BOT_USER_ID}>")
        )
        payload = self.build_event(encoded, "message", **fields)
        await self.deliver(payload)
        if "@ruleout" in text:
            await self.deliver(payload | {"event": payload["event"] | {"type": "app_mention"}})
        return payload["event"]["ts"]

    async def send_button_click(self, message, label, index=0, user="UANA"):
        button = [
            node
            for node in iter_nodes(message["blocks"])
            if node.get("type") == "button" and node["text"]["text"] == label
        ][index]
        payload = {"type": "block_actions", "team": {"id": TEAM_ID}, "user": {"id": user}, "message": message}
        action = button | {"action_ts": self.generate_timestamp(), "block_id": "b"}
        await self.deliver(payload | {"channel": {"id": message["channel"]}, "actions": [action]})

    async def deliver(self, payload):
        """Deliver `payload`, with up to three retries until it is acknowledged."""
        if self.request_url is None:
            return await self._deliver_over_socket(payload)
        for retry in range(4):
            if (await self.send_signed_request(payload, retry=retry)).is_success:
                return None
        raise AssertionError("payload was not acknowledged after 4 delivery attempts")

    async def send_signed_request(self, payload, secret=SIGNING_SECRET, age_seconds=0, retry=0):
        body, content_type = json.dumps(payload), "application/json"
        if payload["type"] == "block_actions":
            body, content_type = urlencode({"payload": body}), "application/x-www-form-urlencoded"
        timestamp = str(int(time.time() - age_seconds))
        signature = hmac.new(secret.encode(), f"v0:{timestamp}:{body}".encode(), "sha256").hexdigest()
        headers = {
            "Content-Type": content_type,
            "X-Slack-Request-Timestamp": timestamp,
            "X-Slack-Signature": f"v0={signature}",
        }
        async with httpx2.AsyncClient(timeout=TIMEOUT_SECONDS, trust_env=False, verify=False) as http:
            retry_headers = {"X-Slack-Retry-Num": str(retry)} if retry else {}
            return await http.post(self.request_url, content=body, headers=headers | retry_headers)

    async def _deliver_over_socket(self, payload):
        envelope_id = self.generate_timestamp()
        kind = "interactive" if payload["type"] == "block_actions" else "events_api"
        await async_wait_until(lambda: self.socket is not None)
        await self.socket.send_json({"type": kind, "envelope_id": envelope_id, "payload": payload})
        await async_wait_until(lambda: envelope_id in self.acknowledged_ids)

    async def _handle_socket(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.socket = socket
        async for message in socket:
            self.acknowledged_ids.add(json.loads(message.data)["envelope_id"])
        return socket

    async def _handle_download(self, request):
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}":
            return web.Response(text="Sign in", content_type="text/html")
        return web.Response(body=self.files[request.match_info["name"]])

    async def _handle_api_call(self, request):
        method = request.match_info["method"]
        is_json = request.content_type == "application/json"
        arguments = {**request.query, **(await request.json() if is_json else await request.post())}
        self.calls.append(method)
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            return self._reject_request("invalid_auth")
        if method == "chat.postMessage":
            return self._post_message(arguments)
        if method == "chat.update":
            return self._update_message(arguments)
        in_channel = [message for message in self.messages if message["channel"] == arguments.get("channel")]
        responses = {
            "auth.test": {"user_id": BOT_USER_ID, "bot_id": "B01", "team_id": TEAM_ID},
            "users.info": {"user": USERS.get(arguments.get("user"))},
            "apps.connections.open": {"url": f"{self.url.replace('http', 'ws')}/link"},
            "conversations.history": {"messages": [message for message in in_channel if not message.get("thread_ts")]},
            "conversations.replies": {
                "messages": [message for message in in_channel if message.get("thread_ts") == arguments.get("ts")]
            },
        }
        return web.json_response({"ok": True, **responses[method]})

    def _post_message(self, arguments):
        now, failure = time.monotonic(), self.injected_failures.pop(0) if self.injected_failures else None
        recent_count = sum(
            message["channel"] == arguments["channel"] and now - message["posted"] < 1 for message in self.messages
        )
        self.early_retry_count += now < self._rate_limited_until
        if failure == 429 or recent_count >= MAX_POSTS_PER_SECOND or now < self._rate_limited_until:
            self._rate_limited_until = now + 1
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "1"})
        if error := validate_message(arguments, 40_000):
            return self._reject_request(error)
        self.messages.append(arguments | {"ts": self.generate_timestamp(), "posted": now, "edits": 0})
        if failure == "lost":
            return web.Response(status=500, text="upstream timed out")
        return web.json_response({"ok": True, "ts": self.messages[-1]["ts"], "channel": arguments["channel"]})

    def _update_message(self, arguments):
        message = next(
            (
                message
                for message in self.messages
                if (message["channel"], message["ts"]) == (arguments["channel"], arguments["ts"])
            ),
            None,
        )
        if error := validate_message(arguments, 4000) if message else "message_not_found":
            return self._reject_request(error)
        message.update(text=arguments["text"], blocks=arguments.get("blocks", []), edits=message["edits"] + 1)
        return web.json_response({"ok": True, "ts": message["ts"]})

    def _reject_request(self, error):
        self.errors.append(error)
        return web.json_response({"ok": False, "error": error})

"""Slack message search. It needs a user token with `search:read`, which can also read that user's private messages."""

import re
from html import unescape
from typing import Annotated

import msgspec
from pydantic import Field, HttpUrl

from ruleout.model.passage import Passage
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.search_source import (
    MAX_RESULT_COUNT,
    SearchSettings,
    SearchSource,
    count_keyword_matches,
)
from ruleout_gateway.sources.base.settings import BaseUrl
from ruleout_gateway.sources.base.source import SourceDefinition

_ACCESS_ERROR_PATTERN = re.compile(r"auth|token|scope|access")


class SlackSourceSettings(SearchSettings):
    url: BaseUrl = HttpUrl("https://slack.com/api")
    channels: tuple[Annotated[str, Field(pattern=r"^#?[\w.-]+$")], ...] = Field(min_length=1, max_length=20)
    """Channel names. Messages from any other conversation are discarded, even if the token can read them."""


class _Channel(msgspec.Struct):
    name: str = ""
    is_im: bool = False
    is_mpim: bool = False


class _Match(msgspec.Struct):
    channel: _Channel
    text: str = ""
    username: str | None = None
    permalink: str | None = None


class _Messages(msgspec.Struct):
    matches: list[_Match] = []


class _SearchResponse(msgspec.Struct):
    ok: bool
    error: str = ""
    messages: _Messages = msgspec.field(default_factory=_Messages)


class SlackSource(SearchSource[SlackSourceSettings]):
    async def search_passages(self, context: QueryContext, subject: str, keywords: list[str]) -> list[Passage]:
        channels = [channel.removeprefix("#").lower() for channel in self.settings.channels]
        query = " ".join([f'"{subject}"', *(f"in:#{channel}" for channel in channels)])
        response = (await self.http.get(context, "/search.messages", {"query": query, "count": 100})).decode_json(
            _SearchResponse
        )
        if not response.ok:
            raise SourceError(
                f"Slack answered {response.error[:80]}", 403 if _ACCESS_ERROR_PATTERN.search(response.error) else None
            )
        allowed_messages = (
            message
            for message in response.messages.matches
            if message.channel.name.lower() in channels and not (message.channel.is_im or message.channel.is_mpim)
        )
        matching_messages = [
            message
            for message in allowed_messages
            if message.text and (count_keyword_matches(message.text, keywords) or not keywords)
        ]
        return [
            self.build_passage(f"#{message.channel.name}", unescape(message.text), message.permalink, message.username)
            for message in sorted(
                matching_messages, key=lambda message: -count_keyword_matches(message.text, keywords)
            )[:MAX_RESULT_COUNT]
        ]


SOURCE = SourceDefinition(SlackSource, SlackSourceSettings)

"""The base class of knowledge sources: one search tool, keyword queries and a TTL cache."""

import json
import re
from abc import ABC, abstractmethod
from datetime import datetime
from typing import Any, TypeVar

from cachetools import LRUCache
from pydantic import NonNegativeFloat

from ruleout.model.passage import SEARCH_TOOL, Passage
from ruleout.ports.tools import Tool
from ruleout.redaction import redact
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.settings import HttpSettings
from ruleout_gateway.sources.base.source import HttpSource
from ruleout_gateway.sources.base.tool_calls import build_parameters_schema

MAX_RESULT_COUNT = 3
MAX_KEYWORD_COUNT = 4
MAX_KEYWORD_LENGTH = 40
MAX_EXCERPT_LENGTH = 400
QUERY_CACHE_SIZE = 512

_KEYWORD_PATTERN = re.compile(r"[^\W\d_][\w.-]*\w")
_STOP_WORD_PATTERN = re.compile(
    r"and|or|not|the|for|with|from|has|is|are|on|in|of|to|at|over|above|alert|firing|trouble|redacted", re.IGNORECASE
)


class SearchSettings(HttpSettings):
    cache_seconds: NonNegativeFloat = 900


SearchSettingsT = TypeVar("SearchSettingsT", bound=SearchSettings)


class SearchSource(HttpSource[SearchSettingsT], ABC):
    is_knowledge_source = True

    def __init__(self, name: str, settings: SearchSettingsT) -> None:
        super().__init__(name, settings)
        self._cache = LRUCache[tuple[str, ...], tuple[datetime, str]](QUERY_CACHE_SIZE)

    @abstractmethod
    async def search_passages(self, context: QueryContext, subject: str, keywords: list[str]) -> list[Passage]:
        """Return passages that mention `subject`, those that also match `keywords` first.

        All terms contain only letters, digits and inner `._-`, so an alert's text cannot inject a query operator.
        """

    async def list_tools(self, context: QueryContext) -> list[Tool]:
        text_schema = {"type": "string", "maxLength": 1000}
        description = "What the team has written about a service, or about the words of an alert."
        return [
            Tool(
                name=SEARCH_TOOL,
                description=description,
                parameters=build_parameters_schema({}, {"service": text_schema, "text": text_schema}),
            )
        ]

    async def call_tool(self, context: QueryContext, tool: str, arguments: dict[str, Any]) -> str:
        service_terms = _KEYWORD_PATTERN.findall(arguments.get("service", ""))[:1]
        text_terms = (
            term
            for term in _KEYWORD_PATTERN.findall(arguments.get("text", ""))
            if not _STOP_WORD_PATTERN.fullmatch(term)
        )
        unique_terms = dict.fromkeys(term.lower()[:MAX_KEYWORD_LENGTH] for term in (*service_terms, *text_terms))
        terms = tuple(unique_terms)[: 1 + MAX_KEYWORD_COUNT]
        if not terms:
            return "[]"
        context.add_citation(f"search for {' '.join(terms)}", None)
        now, cache_entry = context.window.end, self._cache.get(terms)
        if cache_entry is None or (now - cache_entry[0]).total_seconds() >= self.settings.cache_seconds:
            passages = (await self.search_passages(context, terms[0], list(terms[1:])))[:MAX_RESULT_COUNT]
            passages_json = json.dumps([passage.model_dump(exclude_none=True) for passage in passages])
            cache_entry = self._cache[terms] = now, passages_json
        return cache_entry[1]

    def build_passage(self, title: str, text: str, link: str | None, author: str | None = None) -> Passage:
        """Build a passage. Redact before truncating, since a partial secret is not recognized."""
        title, text = (" ".join(redact(value).split())[:MAX_EXCERPT_LENGTH] for value in (title, text))
        link = link if link and link.startswith(("https://", "http://")) else None
        return Passage(
            source=self.name, title=title, text=text, link=link and redact(link), author=author and redact(author)
        )


def count_keyword_matches(text: str, keywords: list[str]) -> int:
    return sum(keyword in text.lower() for keyword in keywords)

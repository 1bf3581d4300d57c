"""Confluence Cloud (a `url` that ends in /wiki) and Data Center."""

import re
from html import unescape
from typing import Annotated

import msgspec
from pydantic import Field

from ruleout.model.passage import Passage
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.search_source import MAX_RESULT_COUNT, SearchSettings, SearchSource
from ruleout_gateway.sources.base.source import SourceDefinition

_HIGHLIGHT_PATTERN = re.compile(r"@@@(?:end)?hl@@@")


class ConfluenceSettings(SearchSettings):
    spaces: tuple[Annotated[str, Field(pattern=r"^[\w~.-]+$")], ...] = Field(min_length=1)
    """Space keys. Anyone who can read a verdict sees excerpts from these spaces."""


class _SearchResult(msgspec.Struct):
    title: str
    url: str
    excerpt: str = ""


class _SearchResponse(msgspec.Struct):
    results: list[_SearchResult]


class ConfluenceSource(SearchSource[ConfluenceSettings]):
    async def search_passages(self, context: QueryContext, subject: str, keywords: list[str]) -> list[Passage]:
        spaces = ", ".join(f'"{space}"' for space in self.settings.spaces)
        keyword_clause = " OR ".join(f'text ~ "{keyword}"' for keyword in keywords)
        cql = f'type = page AND space IN ({spaces}) AND text ~ "{subject}"' + (
            f" AND ({keyword_clause})" if keywords else ""
        )
        response = await self.http.get(context, "/rest/api/search", {"cql": cql, "limit": MAX_RESULT_COUNT})
        return [
            self.build_passage(_strip_markup(result.title), _strip_markup(result.excerpt), self.ui_url + result.url)
            for result in response.decode_json(_SearchResponse).results
        ]


def _strip_markup(markup: str) -> str:
    return unescape(_HIGHLIGHT_PATTERN.sub("", markup))


SOURCE = SourceDefinition(ConfluenceSource, ConfluenceSettings)

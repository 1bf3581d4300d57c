"""Issues and pull requests on GitHub and GitHub Enterprise Server."""

from typing import Annotated

import msgspec
from pydantic import Field

from ruleout.model.passage import Passage
from ruleout_gateway.sources.base.github_api import GITHUB_API_URL, GITHUB_HEADERS
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.query_session import gather_or_cancel
from ruleout_gateway.sources.base.search_source import (
    MAX_RESULT_COUNT,
    SearchSettings,
    SearchSource,
    count_keyword_matches,
)
from ruleout_gateway.sources.base.settings import BaseUrl
from ruleout_gateway.sources.base.source import SourceDefinition


class GitHubIssuesSettings(SearchSettings):
    url: BaseUrl = GITHUB_API_URL
    repositories: tuple[Annotated[str, Field(pattern=r"^[\w.-]+/[\w.-]+$")], ...] = Field(min_length=1, max_length=20)


class _User(msgspec.Struct):
    login: str


class _Issue(msgspec.Struct):
    title: str
    html_url: str
    state: str
    body: str | None = None
    user: _User | None = None
    assignee: _User | None = None


class _SearchResponse(msgspec.Struct):
    items: list[_Issue]
    incomplete_results: bool = False


class GitHubIssuesSource(SearchSource[GitHubIssuesSettings]):
    def get_default_headers(self) -> dict[str, str]:
        return GITHUB_HEADERS

    async def search_passages(self, context: QueryContext, subject: str, keywords: list[str]) -> list[Passage]:
        """Search issues and pull requests separately, since GitHub rejects a combined search for some tokens."""
        repository_qualifiers = " ".join(f"repo:{repository}" for repository in self.settings.repositories)
        pages = await gather_or_cancel(
            *(
                self._search_issues(context, f'"{subject}" {repository_qualifiers} is:{kind}')
                for kind in ("issue", "pull-request")
            )
        )
        if any(page.incomplete_results for page in pages):
            context.warnings.append("GitHub stopped its search early")
        scored_issues = [
            (count_keyword_matches(f"{issue.title} {issue.body}", keywords), issue)
            for page in pages
            for issue in page.items
        ]
        return [
            self.build_passage(
                f"{issue.title} ({issue.state})", issue.body or "", issue.html_url, user.login if user else None
            )
            for match_count, issue in sorted(scored_issues, key=lambda scored_issue: -scored_issue[0])[
                :MAX_RESULT_COUNT
            ]
            if match_count or not keywords
            for user in [issue.assignee or issue.user]
        ]

    async def _search_issues(self, context: QueryContext, query: str) -> _SearchResponse:
        return (
            await self.http.get(context, "/search/issues", {"q": query, "per_page": 10 * MAX_RESULT_COUNT})
        ).decode_json(_SearchResponse)


SOURCE = SourceDefinition(GitHubIssuesSource, GitHubIssuesSettings)

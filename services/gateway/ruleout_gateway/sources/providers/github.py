"""GitHub and GitHub Enterprise Server."""

from datetime import datetime

import msgspec

from ruleout_gateway.sources.base.code_host import (
    CodeHostSettings,
    CodeHostSource,
    Release,
    RepositorySettings,
    link_previous_revisions,
)
from ruleout_gateway.sources.base.github_api import GITHUB_API_URL, GITHUB_HEADERS
from ruleout_gateway.sources.base.http_client import HttpResponse
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.settings import BaseUrl
from ruleout_gateway.sources.base.source import SourceDefinition

MAX_FILE_COUNT = 300
"""The maximum number of files that GitHub lists for a diff."""


class GitHubSettings(CodeHostSettings):
    url: BaseUrl = GITHUB_API_URL


class _Deployment(msgspec.Struct):
    sha: str
    created_at: datetime
    description: str | None = None


class _Committer(msgspec.Struct):
    date: datetime


class _CommitDetails(msgspec.Struct):
    message: str
    committer: _Committer


class _Commit(msgspec.Struct):
    sha: str
    commit: _CommitDetails


class _File(msgspec.Struct):
    filename: str
    patch: str = ""


class _Diff(msgspec.Struct):
    files: list[_File] = []


class GitHubSource(CodeHostSource):
    def get_default_headers(self) -> dict[str, str]:
        return GITHUB_HEADERS

    async def fetch_deployments(self, context: QueryContext, repository: RepositorySettings) -> list[Release]:
        def parse_page(page: HttpResponse) -> list[Release]:
            return [
                Release(deployment.created_at, deployment.sha, deployment.description or "")
                for deployment in page.decode_json(list[_Deployment])
            ]

        path = f"/repos/{repository.name}/deployments"
        return link_previous_revisions(
            await self.fetch_release_pages(context, path, {"environment": repository.environment}, parse_page)
        )

    async def fetch_commits(self, context: QueryContext, repository: RepositorySettings) -> list[Release]:
        def parse_page(page: HttpResponse) -> list[Release]:
            return [
                Release(commit.commit.committer.date, commit.sha, commit.commit.message)
                for commit in page.decode_json(list[_Commit])
            ]

        since, until = context.window.to_iso()
        parameters = {"sha": repository.branch, "path": repository.path, "since": since, "until": until}
        return await self.fetch_release_pages(context, f"/repos/{repository.name}/commits", parameters, parse_page)

    async def fetch_patches(
        self, context: QueryContext, repository: RepositorySettings, revision: str, previous_revision: str | None
    ) -> dict[str, str]:
        resource_path = f"compare/{previous_revision}...{revision}" if previous_revision else f"commits/{revision}"
        files = (await self.http.get(context, f"/repos/{repository.name}/{resource_path}")).decode_json(_Diff).files
        if len(files) >= MAX_FILE_COUNT:
            context.warnings.append(f"only the first {MAX_FILE_COUNT} files of the change are listed")
        return {file.filename: file.patch for file in files}

    def build_revision_url(self, repository: RepositorySettings, revision: str, previous_revision: str | None) -> str:
        site_url = self.ui_url.replace("://api.", "://", 1).removesuffix("/api/v3")
        return f"{site_url}/{repository.name}/" + (
            f"compare/{previous_revision}...{revision}" if previous_revision else f"commit/{revision}"
        )


SOURCE = SourceDefinition(GitHubSource, GitHubSettings)

"""GitLab, hosted or self-managed."""

from datetime import datetime

import msgspec
from pydantic import HttpUrl

from ruleout_gateway.sources.base.code_host import (
    PAGE_SIZE,
    CodeHostSettings,
    CodeHostSource,
    Release,
    RepositorySettings,
    link_previous_revisions,
)
from ruleout_gateway.sources.base.http_client import HttpResponse, encode_path_segment
from ruleout_gateway.sources.base.query_context import QueryContext, format_iso_time
from ruleout_gateway.sources.base.settings import BaseUrl
from ruleout_gateway.sources.base.source import SourceDefinition


class GitLabSettings(CodeHostSettings):
    url: BaseUrl = HttpUrl("https://gitlab.com")


class _Deployment(msgspec.Struct):
    sha: str
    updated_at: datetime
    ref: str = ""


class _Commit(msgspec.Struct):
    id: str
    title: str
    committed_date: datetime


class _File(msgspec.Struct):
    new_path: str
    diff: str = ""


class _Comparison(msgspec.Struct):
    diffs: list[_File]
    compare_timeout: bool = False


class GitLabSource(CodeHostSource):
    async def fetch_deployments(self, context: QueryContext, repository: RepositorySettings) -> list[Release]:
        def parse_page(page: HttpResponse) -> list[Release]:
            return [
                Release(deployment.updated_at, deployment.sha, deployment.ref)
                for deployment in page.decode_json(list[_Deployment])
            ]

        parameters = {
            "environment": repository.environment,
            "status": "success",
            "updated_before": format_iso_time(context.window.end),
        }
        parameters |= {"order_by": "updated_at", "sort": "desc"}
        return link_previous_revisions(
            await self.fetch_release_pages(
                context, f"{_build_project_path(repository)}/deployments", parameters, parse_page
            )
        )

    async def fetch_commits(self, context: QueryContext, repository: RepositorySettings) -> list[Release]:
        def parse_page(page: HttpResponse) -> list[Release]:
            return [
                Release(commit.committed_date, commit.id, commit.title) for commit in page.decode_json(list[_Commit])
            ]

        since, until = context.window.to_iso()
        parameters = {"ref_name": repository.branch, "path": repository.path, "since": since, "until": until}
        return await self.fetch_release_pages(
            context, f"{_build_project_path(repository)}/repository/commits", parameters, parse_page
        )

    async def fetch_patches(
        self, context: QueryContext, repository: RepositorySettings, revision: str, previous_revision: str | None
    ) -> dict[str, str]:
        path = f"{_build_project_path(repository)}/repository"
        if previous_revision:
            comparison = (
                await self.http.get(context, f"{path}/compare", {"from": previous_revision, "to": revision})
            ).decode_json(_Comparison)
            files, is_truncated = comparison.diffs, comparison.compare_timeout
        else:
            page = await self.http.get(context, f"{path}/commits/{revision}/diff", {"per_page": PAGE_SIZE})
            files, is_truncated = page.decode_json(list[_File]), bool(page.headers.get("x-next-page"))
        if is_truncated:
            context.warnings.append("only some files of the change are listed")
        return {file.new_path: file.diff for file in files}

    def build_revision_url(self, repository: RepositorySettings, revision: str, previous_revision: str | None) -> str:
        return f"{self.ui_url}/{repository.name}/-/" + (
            f"compare/{previous_revision}...{revision}" if previous_revision else f"commit/{revision}"
        )


def _build_project_path(repository: RepositorySettings) -> str:
    return f"/api/v4/projects/{encode_path_segment(repository.name)}"


SOURCE = SourceDefinition(GitLabSource, GitLabSettings)

"""The base class of the GitHub and GitLab sources: releases as changes, and a diff tool."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import Field, model_validator

from ruleout.model.incident import DataKind
from ruleout.ports.tools import DIFF_TOOL, Tool
from ruleout.redaction.truncation import redact_prefix
from ruleout_gateway.sources.base.change_rows import ChangeRow, build_changes_table
from ruleout_gateway.sources.base.http_client import HttpResponse, QueryParameters
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.query_session import gather_or_cancel
from ruleout_gateway.sources.base.settings import HttpSettings, StrictSettings
from ruleout_gateway.sources.base.source import Fetcher, HttpSource
from ruleout_gateway.sources.base.tool_calls import build_parameters_schema

PAGE_SIZE = 100
MAX_PAGE_COUNT = 5
MAX_PATCH_COUNT = 5
MAX_PATCH_LENGTH = 4000
SHORT_SHA_LENGTH = 12
_REVISION_SCHEMA = {"type": "string", "pattern": "^[0-9a-f]{7,40}$"}


class RepositorySettings(StrictSettings):
    name: str = Field(pattern=r"^\w[\w.-]*(/[\w.-]*\w[\w.-]*)+$")
    environment: str | None = "production"
    """Deployments to this environment are the changes. None means any environment."""
    branch: str | None = None
    """If set, this branch's commits are the changes instead. Use it when every commit is released."""
    path: str | None = None
    """With `branch`, the service's directory in a monorepo."""

    @model_validator(mode="before")
    @classmethod
    def _expand_name_shorthand(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value


class CodeHostSettings(HttpSettings):
    repositories: dict[str, RepositorySettings] = Field(min_length=1)
    """Keyed by service name."""


@dataclass(frozen=True)
class Release:
    time: datetime
    revision: str
    title: str
    previous_revision: str | None = None
    """The revision that this release replaced, if it is not the parent commit."""


class CodeHostSource(HttpSource[CodeHostSettings], ABC):
    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        return {DataKind.CHANGES: self._fetch_changes}

    @abstractmethod
    async def fetch_deployments(self, context: QueryContext, repository: RepositorySettings) -> list[Release]: ...

    @abstractmethod
    async def fetch_commits(self, context: QueryContext, repository: RepositorySettings) -> list[Release]: ...

    @abstractmethod
    async def fetch_patches(
        self, context: QueryContext, repository: RepositorySettings, revision: str, previous_revision: str | None
    ) -> dict[str, str]:
        """Return the patches from `previous_revision`, or the parent commit, to `revision`, keyed by file path."""

    @abstractmethod
    def build_revision_url(
        self, repository: RepositorySettings, revision: str, previous_revision: str | None
    ) -> str: ...

    async def fetch_release_pages(
        self,
        context: QueryContext,
        path: str,
        parameters: QueryParameters,
        parse_page: Callable[[HttpResponse], list[Release]],
    ) -> list[Release]:
        """Fetch releases, newest first, back to the start of the window.

        Pages are requested by number, so no URL from a response is followed.
        """
        releases: list[Release] = []
        for page_number in range(1, MAX_PAGE_COUNT + 1):
            page = parse_page(
                await self.http.get(context, path, {**parameters, "per_page": PAGE_SIZE, "page": page_number})
            )
            releases += page
            if len(page) < PAGE_SIZE or page[-1].time < context.window.start:
                return releases
        context.warnings.append(f"only the last {len(releases)} of {path} were read")
        return releases

    def has_repository(self, service: str) -> bool:
        return service in self.settings.repositories

    async def list_tools(self, context: QueryContext) -> list[Tool]:
        files_schema = {"type": "array", "items": {"type": "string"}, "maxItems": 100}
        schema = build_parameters_schema(
            {"service": {"enum": sorted(self.settings.repositories)}, "revision": _REVISION_SCHEMA},
            {"previous": _REVISION_SCHEMA, "files": files_schema},
        )
        description = (
            "The paths that a service's commit changed (or all commits since `previous`), and the patches of `files`."
        )
        return [Tool(name=DIFF_TOOL, description=description, parameters=schema)]

    async def call_tool(self, context: QueryContext, tool: str, arguments: dict[str, Any]) -> str:
        repository = self.settings.repositories[arguments["service"]]
        revision, previous_revision = arguments["revision"], arguments.get("previous")
        patches = await self.fetch_patches(context, repository, revision, previous_revision)
        selected_paths = [
            path for path in patches if "files" not in arguments or _matches_any_file(path, arguments["files"])
        ]
        context.add_citation(
            f"diff of {repository.name} {_format_revision_range(revision, previous_revision)}",
            self.build_revision_url(repository, revision, previous_revision),
        )
        selected_patches = [
            {"path": path, "patch": redact_prefix(patches[path], MAX_PATCH_LENGTH)}
            for path in selected_paths[:MAX_PATCH_COUNT]
        ]
        return json.dumps({"paths": list(patches), "patches": selected_patches})

    async def _fetch_changes(self, context: QueryContext) -> None:
        services_by_repository: dict[RepositorySettings, list[str]] = {}
        for service, repository in self.settings.repositories.items():
            services_by_repository.setdefault(repository, []).append(service)
        await gather_or_cancel(
            *(
                self._fetch_repository_changes(context, repository, names)
                for repository, names in services_by_repository.items()
            )
        )

    async def _fetch_repository_changes(
        self, context: QueryContext, repository: RepositorySettings, services: list[str]
    ) -> None:
        with context.capture_failure(f"changes of {repository.name}"):
            releases = await (self.fetch_commits if repository.branch else self.fetch_deployments)(context, repository)
            rows = (
                ChangeRow(
                    release.time,
                    service,
                    "commit" if repository.branch else "deployment",
                    (
                        f"{_format_revision_range(release.revision, release.previous_revision)} "
                        f"{release.title.partition(chr(10))[0]}"
                    ).strip(),
                    self.build_revision_url(repository, release.revision, release.previous_revision),
                )
                for release in releases
                for service in services
            )
            context.tables.append(build_changes_table(rows, context.window))
            description = f"commits on {repository.branch}" if repository.branch else "deployments"
            context.add_citation(f"{description} of {repository.name} from {context.window}", None, services)


def link_previous_revisions(releases: Sequence[Release]) -> list[Release]:
    """Return `releases`, which are ordered newest first, each with the revision that it replaced."""
    previous_revisions = [*(release.revision for release in releases[1:]), None]
    return [
        Release(
            release.time,
            release.revision,
            release.title,
            previous_revision if previous_revision != release.revision else None,
        )
        for release, previous_revision in zip(releases, previous_revisions, strict=False)
    ]


def _format_revision_range(revision: str, previous_revision: str | None) -> str:
    return "...".join(sha[:SHORT_SHA_LENGTH] for sha in (previous_revision, revision) if sha)


def _matches_any_file(path: str, files: Sequence[str]) -> bool:
    """Return whether `path` matches one of `files`, which a stack trace gives as installed paths or base names."""
    reversed_segments = path.split("/")[::-1][:2]
    return any(
        all(
            path_segment == file_segment
            for path_segment, file_segment in zip(reversed_segments, file.split("/")[::-1], strict=False)
        )
        or _matches_relocated_file(reversed_segments, file)
        for file in files
    )


def _matches_relocated_file(reversed_segments: list[str], file: str) -> bool:
    """Return whether `file` has the same base name and is in a directory such as /app, as is usual in an image."""
    *directories, name = file.strip("/").split("/")
    return name == reversed_segments[0] and directories[-1:] in (["app"], ["src"], ["srv"], ["code"], ["workspace"])

"""The base classes of all sources, and the definition that each provider exports."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from ruleout.model.incident import DataKind
from ruleout.ports.tools import Tool
from ruleout_gateway.sources.base.credentials import create_http_client
from ruleout_gateway.sources.base.http_client import SourceHttpClient
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.request_policy import RequestPolicy
from ruleout_gateway.sources.base.settings import HttpSettings, SourceSettings, format_base_url

Fetcher = Callable[[QueryContext], Awaitable[None]]
SettingsT = TypeVar("SettingsT", bound=SourceSettings)
HttpSettingsT = TypeVar("HttpSettingsT", bound=HttpSettings)


class LiveSource(Generic[SettingsT]):
    is_knowledge_source: ClassVar[bool] = False
    """Whether the SRE analyst searches this source in every investigation."""
    fallback_kinds: ClassVar[tuple[DataKind, ...]] = ()
    """Data kinds for which this source is queried only if no other source provides them."""

    def __init__(self, name: str, settings: SettingsT) -> None:
        self.name, self.settings = name, settings
        self.policy = RequestPolicy(name, settings)

    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        """Return a fetcher per supported data kind.

        Each appends tables, citations and problems to its `QueryContext`.
        """
        return {}

    def has_repository(self, service: str) -> bool:
        return False

    async def list_tools(self, context: QueryContext) -> list[Tool]:
        """Return this source's tools, with names that lack the source prefix."""
        return []

    async def call_tool(self, context: QueryContext, tool: str, arguments: dict[str, Any]) -> str:
        """Call `tool` and return its output. The caller has validated `tool` and `arguments` against `list_tools`."""
        raise NotImplementedError

    async def close(self) -> None:
        pass


class HttpSource(LiveSource[HttpSettingsT]):
    def __init__(self, name: str, settings: HttpSettingsT) -> None:
        super().__init__(name, settings)
        self.http = SourceHttpClient(
            create_http_client(format_base_url(settings.url), settings, self.get_default_headers()),
            self.policy,
            settings,
        )

    def get_default_headers(self) -> dict[str, str]:
        return {}

    @cached_property
    def ui_url(self) -> str:
        return format_base_url(self.settings.ui_url or self.settings.url)

    async def close(self) -> None:
        await self.http.close()


@dataclass(frozen=True)
class SourceDefinition(Generic[SettingsT]):
    """What a provider module exports as `SOURCE`. The module's name is the source type."""

    source_class: type[LiveSource[SettingsT]]
    settings_model: type[SettingsT]
    aliases: tuple[str, ...] = ()
    """Other values of `type` that select this source."""

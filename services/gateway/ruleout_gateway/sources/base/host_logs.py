"""The base class of sources that read each log of a host, with no log store in between."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from ruleout.catalog.names import is_name_of_component
from ruleout.model.incident import DataKind
from ruleout.model.system import Fact
from ruleout.resilience.single_flight import SingleFlight
from ruleout.tables import build_identities_table
from ruleout_gateway.formats.message_text import format_list
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.log_fetcher import SAMPLED_WARNING
from ruleout_gateway.sources.base.log_sampler import LogText
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.query_session import gather_or_cancel
from ruleout_gateway.sources.base.source import Fetcher, LiveSource, SettingsT

MAX_LOG_COUNT = 50
"""The limit per query. The other logs are read when a follow-up query names their component."""
CACHE_TTL_SECONDS = 30
"""Follow-up queries reuse what the first query of an analysis read."""


@dataclass
class LogContent:
    tables: list[pl.DataFrame] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[tuple[str, SourceError]] = field(default_factory=list)

    def report_sampling(self, log_text: LogText, name: str) -> None:
        """Add the warnings that apply if `log_text`, which is of the log `name`, is a sample."""
        if log_text.is_sampled:
            self.warnings.append(SAMPLED_WARNING)
        if log_text.scanned_fraction < 1:
            self.warnings.append(f"searched {100 * log_text.scanned_fraction:.2g}% of the window in {name} for errors")


@dataclass(frozen=True)
class HostLog:
    component: str
    name: str
    """Identifies the log within its source, and names it in blind spots."""
    query: str
    read: Callable[[QueryContext], Coroutine[Any, Any, LogContent]]
    facts: Sequence[Fact] = ()


@dataclass
class LogListing:
    logs: list[HostLog] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[tuple[str, SourceError]] = field(default_factory=list)


class HostLogSource(LiveSource[SettingsT], ABC):
    """A query without components reads every log, since the call graph of a host is often only in its logs."""

    def __init__(self, name: str, settings: SettingsT) -> None:
        super().__init__(name, settings)
        self._listings = SingleFlight[LogListing](CACHE_TTL_SECONDS, max_result_count=4, share_failures=False)
        self._contents = SingleFlight[LogContent](CACHE_TTL_SECONDS, MAX_LOG_COUNT, share_failures=False)

    @abstractmethod
    async def list_logs(self, context: QueryContext) -> LogListing:
        """Return the logs that may have lines in `context.window`."""

    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        return {DataKind.LOGS: self._fetch_logs, DataKind.IDENTITIES: self._fetch_identities}

    async def _get_listing(self, context: QueryContext) -> LogListing:
        return await self._listings.run(context.window, partial(self.list_logs, context))

    async def _fetch_identities(self, context: QueryContext) -> None:
        try:
            listing = await self._get_listing(context)
        except SourceError:
            return  # The query for logs reports the same failure.
        context.tables.append(build_identities_table(fact for log in listing.logs for fact in log.facts))

    async def _fetch_logs(self, context: QueryContext) -> None:
        listing = await self._get_listing(context)
        context.warnings += listing.warnings
        context.failures += listing.failures

        def is_requested(log: HostLog) -> bool:
            return any(is_name_of_component(log.component, name) for name in context.target_components)

        logs = list(filter(is_requested, listing.logs))
        if not context.components:
            logs += [log for log in listing.logs if not is_requested(log)]
        if skipped_components := sorted({log.component for log in logs[MAX_LOG_COUNT:]}):
            names = format_list(skipped_components)
            context.warnings.append(f"reads {MAX_LOG_COUNT} logs per query, and left out those of {names}")
        await gather_or_cancel(*(self._fetch_log(context, log) for log in logs[:MAX_LOG_COUNT]))

    async def _fetch_log(self, context: QueryContext, log: HostLog) -> None:
        with context.capture_failure(log.name):
            content = await self._contents.run((context.window, log.name), partial(log.read, context))
            context.tables += content.tables
            context.warnings += content.warnings
            context.failures += content.failures
            context.add_citation(log.query, None, [log.component])

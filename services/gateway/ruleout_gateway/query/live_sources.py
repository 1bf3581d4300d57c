"""Route each query to every source that supports it."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from cachetools import LRUCache

from ruleout.clock import Clock
from ruleout.config.query import QuerySettings
from ruleout.model.evidence import Citation
from ruleout.model.incident import DataKind, Incident, build_analysis_id
from ruleout.ports.tools import DIFF_TOOL, Query, QueryResult, QueryStatus, Tool, ToolCall, ToolResult
from ruleout.resilience.single_flight import SingleFlight
from ruleout_gateway.formats.message_text import format_count, format_list
from ruleout_gateway.query.result_assembler import ResultAssembler
from ruleout_gateway.query.result_store import QueryResultStore, compute_cache_key
from ruleout_gateway.sources.base.credentials import iter_credentials
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow
from ruleout_gateway.sources.base.query_session import QuerySession
from ruleout_gateway.sources.base.source import LiveSource
from ruleout_gateway.sources.base.tool_calls import validate_and_call_tool

SESSION_CACHE_SIZE = 4096
TOOL_RESULT_CACHE_SIZE = 256
_ALWAYS_PRESENT_KINDS = (DataKind.METRICS, DataKind.KUBERNETES)
"""Every running system has these kinds, so an empty result means that the source does not cover the system."""


class LiveSources:
    def __init__(
        self,
        sources: Sequence[LiveSource[Any]],
        result_store: QueryResultStore,
        query_settings: QuerySettings,
        clock: Clock,
    ) -> None:
        self.sources = {source.name: source for source in sources}
        self._result_store, self._query_settings, self._clock = result_store, query_settings, clock
        self._assembler = ResultAssembler(
            [credential for source in sources for credential in iter_credentials(source.settings)]
        )
        self._sessions = lru_cache(SESSION_CACHE_SIZE)(lambda investigation_id: QuerySession(query_settings))
        self._fetches, self._calls = SingleFlight[QueryResult](), SingleFlight[ToolResult]()
        self._tool_results = LRUCache[str, ToolResult](TOOL_RESULT_CACHE_SIZE)

    async def fetch(self, query: Query) -> QueryResult:
        return await self._fetches.run(compute_cache_key(query), lambda: self._load_or_query(query))

    async def query_sources(
        self, query: Query, sources: Sequence[LiveSource[Any]], warnings: Sequence[str] = ()
    ) -> QueryResult:
        """Query `sources` without using stored results."""
        if not sources:
            return self._assembler.build_query_result(query.kind, [], warnings)
        session, incident = self._get_session(query.analysis_id), query.scope.incident
        now = await self._result_store.get_first_query_time(query.analysis_id) if query.is_repeatable else self._clock()
        window = self._compute_window(query, now)
        shift = timedelta(days=query.days_earlier)
        subject = f"{query.kind} of {format_count(query.days_earlier, 'day')} earlier" if shift else query.kind
        contexts = [
            QueryContext(
                source.name,
                subject,
                session.budgets[source.name],
                incident,
                window,
                query.components,
                query.metrics,
                shift,
            )
            for source in sources
        ]
        fetchers = [source.get_fetchers()[query.kind] for source in sources]
        await asyncio.gather(*map(session.run_query, contexts, fetchers))
        is_overview = not (query.components or query.metrics or query.days_earlier)
        has_rows = any(len(table) for context in contexts for table in context.tables)
        if is_overview and query.kind in _ALWAYS_PRESENT_KINDS and not has_rows:
            for context in contexts:
                if not context.list_problems():
                    context.warnings.append(f"has no {query.kind} data{_format_location(incident)} from {window}")
        return await asyncio.to_thread(self._assembler.build_query_result, query.kind, contexts, warnings)

    async def list_tools(self) -> tuple[Tool, ...]:
        listings = await asyncio.gather(*map(self.list_source_tools, self.sources.values()))
        return tuple(tool for tools, _ in listings for tool in tools)

    async def list_source_tools(self, source: LiveSource[Any]) -> tuple[list[Tool], tuple[str, ...]]:
        """Return the tools of `source`, with names prefixed by the source's, and the problems in listing them."""
        session = self._get_session("")
        context = self._create_tool_context(source.name, "its tools", session)
        tools = await session.run_query(context, source.list_tools) or []
        qualified_tools = [tool.model_copy(update={"name": f"{source.name}.{tool.name}"}) for tool in tools]
        return qualified_tools, self._assembler.collect_problems([context])

    async def call(self, call: ToolCall) -> ToolResult:
        key = call.model_dump_json()
        result = self._tool_results.get(key) or await self._calls.run(key, lambda: self._execute_call(call))
        if call.investigation and result.text:
            self._tool_results[key] = result
        return result

    async def close(self) -> None:
        await self._fetches.cancel_all()
        await self._calls.cancel_all()
        await asyncio.gather(*(source.close() for source in self.sources.values()))

    async def _load_or_query(self, query: Query) -> QueryResult:
        sources, warnings = self._select_sources(query)
        if not query.is_repeatable or not (sources or warnings):
            return await self.query_sources(query, sources, warnings)
        stored_result = await self._result_store.load_result(query)
        return stored_result or await self._result_store.save_result(
            query, await self.query_sources(query, sources, warnings)
        )

    async def _execute_call(self, call: ToolCall) -> ToolResult:
        name, _, tool = call.tool.partition(".")
        if call.tool == DIFF_TOOL:
            code_hosts = (
                source.name
                for source in self.sources.values()
                if source.has_repository(str(call.arguments.get("service")))
            )
            name, tool = next(code_hosts, ""), DIFF_TOOL
            if not name:
                return ToolResult(ending=QueryStatus.UNSUPPORTED, citation=Citation(source="", query=DIFF_TOOL))
        session = self._get_session(build_analysis_id(call.investigation, call.reanalysis))
        context = self._create_tool_context(name, call.tool, session)
        text = await session.run_query(
            context, lambda context: validate_and_call_tool(context, self.sources.get(name), tool, call.arguments)
        )
        call_json = call.model_dump_json(include={"tool", "arguments"})
        return await asyncio.to_thread(self._assembler.build_tool_result, context, text, call_json)

    def _get_session(self, investigation_id: str) -> QuerySession:
        return self._sessions(investigation_id) if investigation_id else QuerySession(self._query_settings)

    def _create_tool_context(self, source_name: str, subject: str, session: QuerySession) -> QueryContext:
        now = self._clock()
        return QueryContext(source_name, subject, session.budgets[source_name], Incident(), TimeWindow(now, now))

    def _select_sources(self, query: Query) -> tuple[list[LiveSource[Any]], list[str]]:
        """Return the sources for `query`, and warnings about clusters that were skipped.

        Two clusters may run workloads with the same name, so their data is never mixed.
        """
        capable_sources = [source for source in self.sources.values() if query.kind in source.get_fetchers()]
        clusters = list(
            dict.fromkeys(source.settings.cluster for source in self.sources.values() if source.settings.cluster)
        )
        alert_cluster = query.scope.incident.cluster
        cluster = alert_cluster or next(iter(clusters), None)
        selected_sources = [source for source in capable_sources if source.settings.cluster in (None, cluster)]
        warnings = []
        if len(selected_sources) < len(capable_sources) and not alert_cluster:
            warnings.append(f"The alert names no cluster; only {cluster} was read, of {format_list(clusters)}")
        elif len(selected_sources) < len(capable_sources) and all(
            source.settings.cluster != alert_cluster for source in self.sources.values()
        ):
            warnings.append(f"No data for the cluster {alert_cluster}: the sources name only {format_list(clusters)}")
        primary_sources = [source for source in selected_sources if query.kind not in source.fallback_kinds]
        return primary_sources or selected_sources, warnings

    def _compute_window(self, query: Query, now: datetime) -> TimeWindow:
        query_settings, incident = self._query_settings, query.scope.incident
        alert_time = min(incident.started_at or now, now)
        seconds_before = query.scope.seconds_before or query_settings.seconds_before
        if query.kind is DataKind.CHANGES:
            seconds_before = max(seconds_before, query_settings.change_seconds)
        end = min(query.end or alert_time + timedelta(seconds=query_settings.seconds_after), now)
        return TimeWindow(min(query.start or alert_time - timedelta(seconds=seconds_before), end), end)


def _format_location(incident: Incident) -> str:
    scopes = (("namespace", incident.namespace), ("cluster", incident.cluster))
    return "".join(f" in the {kind} {name}" for kind, name in scopes if name)

"""Grafana Loki."""

from collections.abc import Mapping
from functools import partial

import msgspec

from ruleout.model.incident import DataKind
from ruleout_gateway.formats.quoting import LabelName
from ruleout_gateway.sources.base.cached_value import CachedValue
from ruleout_gateway.sources.base.label_values import decode_label_values
from ruleout_gateway.sources.base.links import build_explore_url
from ruleout_gateway.sources.base.log_fetcher import LogSearch, build_log_batch, fetch_logs
from ruleout_gateway.sources.base.logql import LogqlBuilder
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow
from ruleout_gateway.sources.base.sampling import RowBatch
from ruleout_gateway.sources.base.settings import HttpSettings
from ruleout_gateway.sources.base.source import Fetcher, HttpSource, SourceDefinition

NANOSECONDS_PER_SECOND = 10**9


class LokiSettings(HttpSettings):
    component_label: LabelName | None = None


class _Stream(msgspec.Struct):
    stream: dict[str, str]
    values: list[tuple[int, str]]


class _Streams(msgspec.Struct):
    result: list[_Stream]


class _QueryResponse(msgspec.Struct):
    data: _Streams
    warnings: list[str] = []


class LokiSource(HttpSource[LokiSettings]):
    def __init__(self, name: str, settings: LokiSettings) -> None:
        super().__init__(name, settings)
        self._logql_builder = CachedValue(self._create_logql_builder)

    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        return {DataKind.LOGS: partial(fetch_logs, self)}

    async def fetch_lines(self, context: QueryContext, search: LogSearch, window: TimeWindow, limit: int) -> RowBatch:
        builder = await self._logql_builder.get(context)
        start, end = window.to_epoch(NANOSECONDS_PER_SECOND)
        parameters = {"query": builder.build_query(context, search), "direction": "backward"}
        page = await self.http.get(
            context, "/loki/api/v1/query_range", {**parameters, "start": start, "end": end, "limit": limit}
        )
        response = page.decode_json(_QueryResponse)
        context.warnings += [f"warned: {warning}" for warning in response.warnings]
        lines = [
            line
            for stream in response.data.result
            for line in builder.convert_entries(search, stream.stream, stream.values[::-1])
        ]
        return build_log_batch(lines, is_truncated=len(lines) >= limit)

    async def add_log_citation(self, context: QueryContext, search: LogSearch) -> None:
        query, grafana = (await self._logql_builder.get(context)).build_query(context, search), self.settings.grafana
        context.add_citation(
            query, build_explore_url(grafana, context.window, expr=query) if grafana else None, search.components
        )

    async def _create_logql_builder(self, context: QueryContext) -> LogqlBuilder:
        start, end = context.window.to_epoch(NANOSECONDS_PER_SECOND)
        page = await self.http.get(context, "/loki/api/v1/labels", {"start": start, "end": end})
        return LogqlBuilder(decode_label_values(page), self.settings.component_label)


SOURCE = SourceDefinition(LokiSource, LokiSettings)

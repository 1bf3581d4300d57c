"""Metrics and logs through Grafana's MCP server, for backends that are reachable only through Grafana."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial

import msgspec
from pydantic import Field, FilePath, PositiveInt, model_validator

from ruleout.model.incident import DataKind
from ruleout_gateway.formats.quoting import LabelName
from ruleout_gateway.sources.base.cached_value import CachedValue
from ruleout_gateway.sources.base.http_client import decode_response
from ruleout_gateway.sources.base.links import build_explore_url
from ruleout_gateway.sources.base.log_fetcher import LogSearch, build_log_batch, fetch_logs
from ruleout_gateway.sources.base.logql import LogqlBuilder
from ruleout_gateway.sources.base.mcp_session import McpConnectionSettings, McpSession
from ruleout_gateway.sources.base.metric_fetcher import MetricFetcher
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow, format_iso_time
from ruleout_gateway.sources.base.sampling import RowBatch
from ruleout_gateway.sources.base.settings import BaseUrl, GrafanaUiSettings
from ruleout_gateway.sources.base.source import Fetcher, LiveSource, SourceDefinition

MAX_METRIC_NAME_COUNT = 10_000
"""The maximum number of names that the server lists."""


class GrafanaMcpSettings(McpConnectionSettings):
    prometheus: str | None = None
    """The UID of the data source."""
    loki: str | None = None
    ui_url: BaseUrl | None = None
    packs: tuple[FilePath, ...] = ()
    component_label: LabelName | None = None
    max_line_count: PositiveInt = Field(default=100, alias="most_lines")
    """The server's limit on log lines per query."""

    @model_validator(mode="after")
    def _validate_has_datasource(self) -> "GrafanaMcpSettings":
        if not (self.prometheus or self.loki):
            raise ValueError("give the uid of a data source as prometheus or loki")
        return self


class _SeriesResponse(msgspec.Struct):
    data: msgspec.Raw
    warnings: list[str] | None = None


class _LogEntry(msgspec.Struct):
    timestamp: str
    line: str = ""
    labels: dict[str, str] | None = None


class _LogsResponse(msgspec.Struct):
    data: list[_LogEntry] | None = None


class GrafanaMcpSource(LiveSource[GrafanaMcpSettings]):
    def __init__(self, name: str, settings: GrafanaMcpSettings) -> None:
        super().__init__(name, settings)
        self._session = McpSession(settings, self.policy)
        self._metric_fetcher = MetricFetcher(self, settings.packs, settings.component_label)
        self._logql_builder = CachedValue(self._create_logql_builder)

    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        readers: dict[DataKind, Fetcher] = {}
        if self.settings.prometheus:
            readers |= {
                DataKind.METRICS: self._metric_fetcher.fetch_metrics,
                DataKind.TOPOLOGY: self._metric_fetcher.fetch_topology,
                DataKind.IDENTITIES: self._metric_fetcher.targets.fetch_identities,
            }
        if self.settings.loki:
            readers[DataKind.LOGS] = partial(fetch_logs, self)
        return readers

    async def fetch_metric_names(self, context: QueryContext, namespace: str | None) -> list[str]:
        arguments = {
            "datasourceUid": self.settings.prometheus,
            "limit": MAX_METRIC_NAME_COUNT,
            **_build_time_arguments(context.window),
        }
        names = decode_response(
            await self._session.call_tool(context, "list_prometheus_metric_names", arguments) or "[]", list[str]
        )
        if len(names) >= MAX_METRIC_NAME_COUNT:
            context.warnings.append(
                f"lists only its first {MAX_METRIC_NAME_COUNT:,} metrics; read the Prometheus directly"
            )
        return names

    async def query_instant(self, context: QueryContext, expression: str, time: datetime) -> bytes:
        return await self._query_prometheus(
            context, expr=expression, queryType="instant", endTime=format_iso_time(time)
        )

    async def query_range(self, context: QueryContext, expression: str, window: TimeWindow, step_seconds: int) -> bytes:
        start, end = window.to_iso()
        return await self._query_prometheus(
            context, expr=expression, queryType="range", startTime=start, endTime=end, stepSeconds=step_seconds
        )

    def build_graph_link(self, expression: str, window: TimeWindow) -> str | None:
        return self._build_explore_link(self.settings.prometheus, expression, window)

    async def fetch_lines(self, context: QueryContext, search: LogSearch, window: TimeWindow, limit: int) -> RowBatch:
        builder, limit = await self._logql_builder.get(context), min(limit, self.settings.max_line_count)
        arguments = {"datasourceUid": self.settings.loki, "logql": builder.build_query(context, search), "limit": limit}
        text = await self._session.call_tool(context, "query_loki_logs", arguments | _build_time_arguments(window))
        lines = [
            line
            for entry in reversed(decode_response(text, _LogsResponse).data or ())
            for line in builder.convert_entries(
                search, entry.labels or {}, [(int(entry.timestamp.strip('"')), entry.line)]
            )
        ]
        return build_log_batch(lines, is_truncated=len(lines) >= limit)

    async def add_log_citation(self, context: QueryContext, search: LogSearch) -> None:
        query = (await self._logql_builder.get(context)).build_query(context, search)
        context.add_citation(
            query, self._build_explore_link(self.settings.loki, query, context.window), search.components
        )

    async def close(self) -> None:
        await self._session.close()

    async def _query_prometheus(self, context: QueryContext, **arguments: str | int) -> bytes:
        text = await self._session.call_tool(
            context, "query_prometheus", {"datasourceUid": self.settings.prometheus, **arguments}
        )
        response = decode_response(text, _SeriesResponse)
        return msgspec.json.encode({"data": {"result": response.data}, "warnings": response.warnings or []})

    async def _create_logql_builder(self, context: QueryContext) -> LogqlBuilder:
        arguments = {"datasourceUid": self.settings.loki, **_build_time_arguments(context.window)}
        labels = decode_response(
            await self._session.call_tool(context, "list_loki_label_names", arguments) or "[]", list[str]
        )
        return LogqlBuilder(labels, self.settings.component_label)

    def _build_explore_link(self, datasource: str | None, query: str, window: TimeWindow) -> str | None:
        url = self.settings.ui_url
        return (
            build_explore_url(GrafanaUiSettings(url=url, datasource=datasource), window, expr=query)
            if url and datasource
            else None
        )


def _build_time_arguments(window: TimeWindow) -> dict[str, str]:
    return dict(zip(("startRfc3339", "endRfc3339"), window.to_iso(), strict=True))


SOURCE = SourceDefinition(GrafanaMcpSource, GrafanaMcpSettings)

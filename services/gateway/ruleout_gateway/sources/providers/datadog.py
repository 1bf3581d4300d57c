"""Datadog metrics and logs."""

import re
from collections.abc import Mapping
from datetime import datetime
from functools import partial
from string import Template
from typing import Any

import msgspec
import polars as pl
from pydantic import FilePath, HttpUrl

from ruleout.model.incident import DataKind
from ruleout.tables import TIME_DTYPE
from ruleout_gateway.formats.metrics.query_packs import SeriesRequest, build_series_requests, load_packs
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.http_client import shorten_error
from ruleout_gateway.sources.base.links import build_url
from ruleout_gateway.sources.base.log_fetcher import LogLine, LogSearch, build_log_batch, fetch_logs
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow
from ruleout_gateway.sources.base.query_session import gather_or_cancel
from ruleout_gateway.sources.base.sampling import RowBatch
from ruleout_gateway.sources.base.settings import BaseUrl, HeaderValue, HttpSettings
from ruleout_gateway.sources.base.source import Fetcher, HttpSource, SourceDefinition

LOG_PAGE_SIZE = 1000
MAX_PAGE_COUNT = 4
MAX_SERIES_COUNT = 100
"""The maximum that Datadog's `top` function returns."""


class DatadogSettings(HttpSettings):
    url: BaseUrl = HttpUrl("https://api.datadoghq.com")
    ui_url: BaseUrl | None = HttpUrl("https://app.datadoghq.com")
    api_key: HeaderValue
    application_key: HeaderValue
    tags: tuple[str, ...] = ()
    """Added to every query, such as `env:prod`."""
    packs: tuple[FilePath, ...] = ()
    logs: bool = True


class _ActiveMetricsResponse(msgspec.Struct):
    metrics: list[str]


class _Series(msgspec.Struct):
    tag_set: list[str] = []
    pointlist: list[tuple[float, float | None]] = []


class _MetricsResponse(msgspec.Struct):
    status: str = "ok"
    error: str | None = None
    series: list[_Series] = []


class _LogAttributes(msgspec.Struct):
    timestamp: datetime
    service: str = "unknown"
    message: str = ""
    status: str | None = None
    host: str | None = None


class _Log(msgspec.Struct):
    attributes: _LogAttributes


class _Meta(msgspec.Struct):
    page: dict[str, str | None] = {}
    warnings: list[dict[str, Any]] | None = None


class _LogsResponse(msgspec.Struct):
    data: list[_Log]
    meta: _Meta = msgspec.field(default_factory=_Meta)


class DatadogSource(HttpSource[DatadogSettings]):
    def __init__(self, name: str, settings: DatadogSettings) -> None:
        super().__init__(name, settings)
        self._packs = load_packs("datadog", settings.packs)

    def get_default_headers(self) -> dict[str, str]:
        keys = {"DD-API-KEY": self.settings.api_key, "DD-APPLICATION-KEY": self.settings.application_key}
        return {name: key.get_secret_value() for name, key in keys.items()}

    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        logs: dict[DataKind, Fetcher] = {DataKind.LOGS: partial(fetch_logs, self)} if self.settings.logs else {}
        return {DataKind.METRICS: self._fetch_metrics, **logs}

    async def fetch_lines(self, context: QueryContext, search: LogSearch, window: TimeWindow, limit: int) -> RowBatch:
        start, end = window.to_iso()
        body = {"filter": {"query": self._build_log_query(search), "from": start, "to": end}, "sort": "-timestamp"}
        entries: list[_LogAttributes] = []
        cursor = None
        for _ in range(MAX_PAGE_COUNT):
            page = {"limit": min(LOG_PAGE_SIZE, limit - len(entries)), **({"cursor": cursor} if cursor else {})}
            response = (
                await self.http.post_query(context, "/api/v2/logs/events/search", {**body, "page": page})
            ).decode_json(_LogsResponse)
            context.warnings += [
                f"warned: {warning.get('detail') or warning.get('title')}" for warning in response.meta.warnings or ()
            ]
            entries += [log.attributes for log in response.data]
            if not (cursor := response.meta.page.get("after")) or len(entries) >= limit:
                break
        lines = (
            LogLine(
                round(entry.timestamp.timestamp() * 1e6), entry.service, entry.message, None, entry.host, entry.status
            )
            for entry in reversed(entries)
        )
        return build_log_batch(lines, is_truncated=bool(cursor))

    async def add_log_citation(self, context: QueryContext, search: LogSearch) -> None:
        query, (start, end) = self._build_log_query(search), context.window.to_epoch(1000)
        link_parameters = {"query": query, "from_ts": start, "to_ts": end, "live": "false"}
        context.add_citation(query, build_url(f"{self.ui_url}/logs", link_parameters), search.components)

    def _build_log_query(self, search: LogSearch) -> str:
        terms = [
            *self.settings.tags,
            *(f"service:{_normalize_tag_value(component)}" for component in search.components),
        ]
        return " ".join([*terms, "-status:(info OR debug OR ok)"] if search.errors_only else terms) or "*"

    async def _fetch_metrics(self, context: QueryContext) -> None:
        active_response = await self.http.get(context, "/api/v1/metrics", {"from": context.window.to_epoch()[0]})
        pack_requests, fallback_requests = build_series_requests(
            self._packs, active_response.decode_json(_ActiveMetricsResponse).metrics
        )
        await gather_or_cancel(
            *(
                self._fetch_metric(context, request)
                for request in pack_requests + fallback_requests
                if request.name in (context.metrics or (request.name,))
            )
        )

    async def _fetch_metric(self, context: QueryContext, request: SeriesRequest) -> None:
        with context.capture_failure(request.metric):
            query, series = await self._query_series(context, request, context.components)
            if len(series) >= MAX_SERIES_COUNT:
                context.warnings.append(
                    f"where a metric has over {MAX_SERIES_COUNT} series, only the highest were read"
                )
                series += (
                    (await self._query_series(context, request, context.target_components))[1]
                    if context.target_components
                    else []
                )
            series_by_component = (
                (tag.partition(":")[2], single_series) for single_series in series for tag in single_series.tag_set[:1]
            )
            rows = [
                (round(time * 1000), component, request.name, value)
                for component, single_series in series_by_component
                for time, value in single_series.pointlist
                if value is not None and component != "N/A"
            ]
            schema = {"time": pl.Int64, "component": pl.String, "metric": pl.String, "value": pl.Float64}
            context.tables.append(
                pl.DataFrame(rows, schema, orient="row").with_columns(pl.col("time").cast(TIME_DTYPE))
            )
            start, end = context.window.shift_back(context.time_shift).to_epoch(1000)
            link_parameters = {"exp_metric": request.metric, "from_ts": start, "to_ts": end, "live": "false"}
            context.add_citation(
                query, build_url(f"{self.ui_url}/metric/explorer", link_parameters), context.components, [request.name]
            )

    async def _query_series(
        self, context: QueryContext, request: SeriesRequest, components: tuple[str, ...]
    ) -> tuple[str, list[_Series]]:
        group_by_tag = (*request.rule.by, *request.pack.by, "service")[0]
        scope = list(self.settings.tags)
        if group_by_tag.startswith("kube_"):
            scope_tags = {"kube_cluster_name": context.incident.cluster, "kube_namespace": context.incident.namespace}
            scope += [f"{key}:{_normalize_tag_value(value)}" for key, value in scope_tags.items() if value]
        if components:
            scope.append(f"{group_by_tag} IN ({','.join(map(_normalize_tag_value, components))})")
        template = Template(request.rule.query or "avg:$metric{$scope} by {$by}")
        inner_query = template.safe_substitute(metric=request.metric, by=group_by_tag, scope=" AND ".join(scope) or "*")
        query = f"top({inner_query}, {MAX_SERIES_COUNT}, 'max', 'desc')"
        start, end = context.window.shift_back(context.time_shift).to_epoch()
        response = (
            await self.http.get(context, "/api/v1/query", {"query": query, "from": start, "to": end})
        ).decode_json(_MetricsResponse)
        if response.status != "ok" or response.error:
            raise SourceError(shorten_error(response.error or response.status))
        return query, response.series


def _normalize_tag_value(value: str) -> str:
    """Normalize `value` as Datadog does for tags. The result contains no query-language metacharacters."""
    return re.sub(r"[^\w./-]", "_", value.lower())


SOURCE = SourceDefinition(DatadogSource, DatadogSettings)

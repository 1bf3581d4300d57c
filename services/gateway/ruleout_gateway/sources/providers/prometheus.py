"""Prometheus, and backends that implement its HTTP API."""

from collections.abc import Mapping
from datetime import datetime
from urllib.parse import urlencode

from pydantic import FilePath

from ruleout.model.incident import DataKind
from ruleout_gateway.formats.quoting import LabelName, quote_string
from ruleout_gateway.sources.base.alert_series import fetch_alert_series
from ruleout_gateway.sources.base.http_client import MAX_URL_LENGTH
from ruleout_gateway.sources.base.label_values import decode_label_values
from ruleout_gateway.sources.base.links import build_explore_url, build_url
from ruleout_gateway.sources.base.metric_fetcher import MetricFetcher
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow
from ruleout_gateway.sources.base.settings import HttpSettings
from ruleout_gateway.sources.base.source import Fetcher, HttpSource, SourceDefinition


class PrometheusSettings(HttpSettings):
    packs: tuple[FilePath, ...] = ()
    component_label: LabelName | None = None
    """Replaces the default component labels, for metrics that have this label."""


class PrometheusSource(HttpSource[PrometheusSettings]):
    def __init__(self, name: str, settings: PrometheusSettings) -> None:
        super().__init__(name, settings)
        self._metric_fetcher = MetricFetcher(self, settings.packs, settings.component_label)

    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        return {
            DataKind.METRICS: self._fetch_metrics,
            DataKind.TOPOLOGY: self._metric_fetcher.fetch_topology,
            DataKind.IDENTITIES: self._metric_fetcher.targets.fetch_identities,
        }

    async def _fetch_metrics(self, context: QueryContext) -> None:
        await self._metric_fetcher.fetch_metrics(context)
        # A source that has no other series would only repeat its failure.
        if context.tables or not context.failures:
            await fetch_alert_series(self, self.http, context)

    async def fetch_metric_names(self, context: QueryContext, namespace: str | None) -> list[str]:
        start, end = context.window.to_iso()
        selector = f"{{namespace={quote_string(namespace)}}}" if namespace else None
        response = await self.http.get(
            context, "/api/v1/label/__name__/values", {"start": start, "end": end, "match[]": selector}
        )
        return decode_label_values(response)

    async def query_instant(self, context: QueryContext, expression: str, time: datetime) -> bytes:
        return await self._send_query(context, "/api/v1/query", query=expression, time=time.timestamp())

    async def query_range(self, context: QueryContext, expression: str, window: TimeWindow, step_seconds: int) -> bytes:
        start, end = window.to_iso()
        return await self._send_query(
            context, "/api/v1/query_range", query=expression, start=start, end=end, step=step_seconds
        )

    def build_graph_link(self, expression: str, window: TimeWindow) -> str:
        if self.settings.grafana:
            return build_explore_url(self.settings.grafana, window, expr=expression)
        link_parameters = {
            "expr": expression,
            "tab": 0,
            "range_input": f"{window.duration_seconds:.0f}s",
            "end_input": f"{window.end:%F %T}",
        }
        return build_url(f"{self.ui_url}/graph", {f"g0.{key}": value for key, value in link_parameters.items()})

    async def _send_query(self, context: QueryContext, path: str, **parameters: str | float) -> bytes:
        # Lets the server abort a query after the client has timed out.
        parameters["timeout"] = self.settings.timeout
        if len(urlencode(parameters)) > MAX_URL_LENGTH:
            return (await self.http.post_query(context, path, parameters, as_form=True)).content
        return (await self.http.get(context, path, parameters)).content


SOURCE = SourceDefinition(PrometheusSource, PrometheusSettings, aliases=("mimir", "thanos", "victoriametrics"))

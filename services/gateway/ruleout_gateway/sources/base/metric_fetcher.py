"""Discover the metrics of a PromQL source, and query a few aggregated series per component."""

import math
import statistics
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Protocol

import msgspec
import polars as pl

from ruleout_gateway.formats.message_text import format_list
from ruleout_gateway.formats.metrics.exporter_targets import group_exporter_targets
from ruleout_gateway.formats.metrics.prometheus import read_prometheus
from ruleout_gateway.formats.metrics.promql.builder import (
    MAX_SERIES_COUNT,
    MetricMetadata,
    PromqlBuilder,
    is_valid_metric_name,
)
from ruleout_gateway.formats.metrics.query_packs import (
    Aggregation,
    SeriesRequest,
    build_series_requests,
    list_ignored_metrics,
    load_packs,
)
from ruleout_gateway.formats.metrics.series_labels import Labels
from ruleout_gateway.formats.metrics.target_facts import get_call_labels
from ruleout_gateway.formats.metrics.targets import TargetIndex
from ruleout_gateway.formats.quoting import quote_string
from ruleout_gateway.sources.base import promql
from ruleout_gateway.sources.base.errors import OutageError, SourceError
from ruleout_gateway.sources.base.http_client import decode_response
from ruleout_gateway.sources.base.query_budget import select_affordable_requests
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow
from ruleout_gateway.sources.base.query_session import gather_or_cancel
from ruleout_gateway.sources.base.range_retry import retry_with_shorter_range
from ruleout_gateway.sources.base.target_discovery import TargetDiscovery

MAX_POINT_COUNT = 240
MAX_FALLBACK_QUERY_COUNT = 50
"""The limit on queries for metrics that only a fallback pack matches."""
TOP_SERIES_COUNT = 50
METADATA_BATCH_SIZE = 8
METADATA_TTL_SECONDS = 600


class PrometheusApi(Protocol):
    """Queries return JSON in the format of the Prometheus HTTP API."""

    async def fetch_metric_names(self, context: QueryContext, namespace: str | None) -> list[str]: ...

    async def query_instant(self, context: QueryContext, expression: str, time: datetime) -> bytes: ...

    async def query_range(
        self, context: QueryContext, expression: str, window: TimeWindow, step_seconds: int
    ) -> bytes: ...

    def build_graph_link(self, expression: str, window: TimeWindow) -> str | None: ...


class _Sample(msgspec.Struct):
    metric: dict[str, str]
    value: tuple[float, float] = (0, 0)


class _Vector(msgspec.Struct):
    result: list[_Sample] = []


class _InstantResponse(msgspec.Struct):
    data: _Vector


class MetricFetcher:
    def __init__(self, api: PrometheusApi, user_pack_paths: Sequence[Path], component_label: str | None) -> None:
        self._api, self._component_label = api, component_label
        self._packs = load_packs("promql", user_pack_paths)
        self.targets = TargetDiscovery(self._query_samples)
        self._metadata_cache: dict[str, tuple[datetime, MetricMetadata]] = {}

    async def fetch_metrics(self, context: QueryContext) -> None:
        all_names = await retry_with_shorter_range(context, lambda: self._api.fetch_metric_names(context, None))
        names = list(filter(is_valid_metric_name, all_names))
        requests = await self._list_series_requests(context, names)
        metrics = list(dict.fromkeys(request.metric for request in requests))
        uncached_metrics = [metric for metric in metrics if not self._get_cached_metadata(context, metric)]
        await gather_or_cancel(
            *(
                self._fetch_metadata(context, uncached_metrics[start : start + METADATA_BATCH_SIZE])
                for start in range(0, len(uncached_metrics), METADATA_BATCH_SIZE)
            )
        )
        targets = await self.targets.get_index(context) if requests else TargetIndex(())
        exporters = group_exporter_targets(targets)
        builders = [
            PromqlBuilder(request, metadata, exporters, targets, self._component_label)
            for request in requests
            if (metadata := self._get_cached_metadata(context, request.metric))
        ]
        if not (builders := [builder for builder in builders if builder.is_buildable]):
            return
        interval = statistics.median(builder.metadata.interval_seconds for builder in builders)

        async def fetch_series(builder: PromqlBuilder) -> None:
            await self._fetch_series(
                context, builder, max(1, round(interval), math.ceil(context.window.duration_seconds / MAX_POINT_COUNT))
            )

        async def try_fetch_series(builder: PromqlBuilder) -> None:
            with context.capture_failure(builder.request.metric):
                await fetch_series(builder)

        # The first query fixes the window for all: series that end at different times would look like an outage.
        with context.capture_failure(builders[0].request.metric):
            await retry_with_shorter_range(context, lambda: fetch_series(builders[0]))
        await gather_or_cancel(*map(try_fetch_series, builders[1:]))

    async def fetch_topology(self, context: QueryContext) -> None:
        cluster = context.incident.cluster
        scope = f"{{cluster={quote_string(cluster)}}}" if cluster else ""
        parts = [
            f"group by ({', '.join(edge_labels)}) ({metric}{selector})"
            for metric, edge_labels in get_call_labels().items()
            for selector in ((scope, '{cluster=""}') if scope else ("",))
        ]
        edges = {
            (labels[caller], labels[callee])
            for labels, _ in await self._query_samples(context, " or ".join(parts), context.alert_time)
            for caller, callee in get_call_labels().values()
            if {labels.get(caller), labels.get(callee)}.isdisjoint((None, "unknown", "user"))
        }
        context.tables.append(pl.DataFrame(sorted(edges), ["caller", "callee"], orient="row"))

    async def _list_series_requests(self, context: QueryContext, names: Sequence[str]) -> list[SeriesRequest]:
        """Return the requests to send for the metric `names`, most informative first."""
        pack_requests, fallback_requests = build_series_requests(self._packs, names)
        if context.metrics:
            return [request for request in pack_requests + fallback_requests if request.name in context.metrics]
        context.ignored_metrics = list_ignored_metrics(names, pack_requests + fallback_requests)
        if len(fallback_requests) > MAX_FALLBACK_QUERY_COUNT and context.incident.namespace and not context.components:
            namespace_metrics = set(await self._api.fetch_metric_names(context, context.incident.namespace))
            fallback_requests = [
                request for request in fallback_requests if request.metric in namespace_metrics
            ] or fallback_requests
        if skipped_metrics := sorted({request.metric for request in fallback_requests[MAX_FALLBACK_QUERY_COUNT:]}):
            context.warnings.append(
                f"did not read {format_list(skipped_metrics)}; name those that matter in a query pack"
            )
        return select_affordable_requests(pack_requests + fallback_requests[:MAX_FALLBACK_QUERY_COUNT], context)

    def _get_cached_metadata(self, context: QueryContext, metric: str) -> MetricMetadata | None:
        cached_at, metadata = self._metadata_cache.get(metric, (None, None))
        return (
            metadata
            if cached_at and abs((context.alert_time - cached_at).total_seconds()) <= METADATA_TTL_SECONDS
            else None
        )

    async def _fetch_metadata(self, context: QueryContext, metrics: Sequence[str]) -> None:
        """Cache the metadata of `metrics`.

        Try the alert time and the window's end, since a fault can start or end a series.
        """
        with context.capture_failure(metrics[0]):
            try:
                for time in dict.fromkeys((context.alert_time, context.window.end)):
                    if metrics := [metric for metric in metrics if not self._get_cached_metadata(context, metric)]:
                        samples = await self._query_samples(context, promql.build_metadata_query(metrics), time)
                        for metric, metadata in promql.parse_metadata(samples).items():
                            self._metadata_cache[metric] = context.alert_time, metadata
            except SourceError as error:
                if isinstance(error, OutageError):
                    raise
                if len(metrics) == 1:
                    context.failures.append((metrics[0], error))
                    return
                # One metric with too many series must not fail the others in its batch.
                await gather_or_cancel(*(self._fetch_metadata(context, [metric]) for metric in metrics))

    async def _fetch_series(self, context: QueryContext, builder: PromqlBuilder, step_seconds: int) -> None:
        components = context.components or await self._select_top_components(context, builder, step_seconds)
        expression = builder.build_expression(
            step_seconds, promql.build_query_scope(builder, context, builder.targets.list_label_values(components))
        )
        # Align the last point with the window's end, where the fault is most visible.
        end = context.window.end
        window = TimeWindow(
            end - timedelta(seconds=context.window.duration_seconds // step_seconds * step_seconds), end
        ).shift_back(context.time_shift)
        content = await self._api.query_range(context, expression, window, step_seconds)
        table = await context.parse_response(lambda file: read_prometheus(content, file, builder.derive_names))
        table = table.filter(pl.col("component") != "unknown")
        if context.components:
            table = table.filter(pl.col("component").cast(pl.String).is_in(context.components))
        if builder.request.aggregation is Aggregation.CHANGES:
            is_changed = (pl.col("value").diff() != 0).fill_null(False)
            table = table.with_columns(is_changed.cum_sum().over("component", "metric", "instance").cast(pl.Float64))
        context.tables.append(table)
        context.add_citation(
            expression, self._api.build_graph_link(expression, window), context.components, [builder.request.name]
        )

    async def _select_top_components(
        self, context: QueryContext, builder: PromqlBuilder, step_seconds: int
    ) -> list[str]:
        """Return the targets and the components with top-ranked series, or an empty list if all series can be read.

        The source ranks every series, so the selection is never arbitrary.
        """
        if builder.metadata.series_count <= MAX_SERIES_COUNT:
            return []
        expression = builder.build_expression(step_seconds, promql.build_query_scope(builder, context))
        end = context.window.end
        series_count = sum(
            value
            for _, value in await self._query_samples(
                context, promql.build_count_query(expression, context.window.duration_seconds), end
            )
        )
        if series_count <= MAX_SERIES_COUNT:
            return []
        top_samples = await self._query_samples(
            context, promql.build_ranking_query(expression, context.window.duration_seconds, TOP_SERIES_COUNT), end
        )
        context.warnings.append(
            f"where a metric has over {MAX_SERIES_COUNT} series, only those that stand out were read"
        )
        top_components = {
            name.component for name in builder.derive_names([labels for labels, _ in top_samples]) if name.component
        }
        return sorted({*top_components, *context.target_components})

    async def _query_samples(
        self, context: QueryContext, expression: str, time: datetime
    ) -> list[tuple[Labels, float]]:
        response = decode_response(await self._api.query_instant(context, expression, time), _InstantResponse)
        return [(sample.metric, sample.value[1]) for sample in response.data.result]

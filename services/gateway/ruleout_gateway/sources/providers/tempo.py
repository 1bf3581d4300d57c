"""Grafana Tempo. A search returns trace ids, and each trace needs one further request."""

from collections.abc import Mapping
from functools import partial

import msgspec
import polars as pl

from ruleout.model.incident import DataKind
from ruleout.tables import create_empty_table
from ruleout_gateway.formats.quoting import quote_string
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.http_client import encode_path_segment
from ruleout_gateway.sources.base.links import build_explore_url
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow
from ruleout_gateway.sources.base.query_session import gather_or_cancel
from ruleout_gateway.sources.base.sampling import RowBatch
from ruleout_gateway.sources.base.settings import HttpSettings
from ruleout_gateway.sources.base.source import Fetcher, HttpSource, SourceDefinition
from ruleout_gateway.sources.base.trace_fetcher import parse_spans, sample_traces

MAX_TRACE_COUNT = 63


class _TraceSummary(msgspec.Struct):
    trace_id: str = msgspec.field(name="traceID")


class _SearchResponse(msgspec.Struct):
    traces: list[_TraceSummary] = []


class TempoSource(HttpSource[HttpSettings]):
    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        return {DataKind.SPANS: self._fetch_spans}

    async def _fetch_spans(self, context: QueryContext) -> None:
        conditions = (f"resource.service.name={quote_string(service)}" for service in context.target_components)
        query = f"{{{' || '.join(conditions)}}}"
        await sample_traces(context, partial(self._fetch_traces, context, query), MAX_TRACE_COUNT)
        grafana = self.settings.grafana
        context.add_citation(
            query, build_explore_url(grafana, context.window, queryType="traceql", query=query) if grafana else None
        )

    async def _fetch_traces(self, context: QueryContext, query: str, window: TimeWindow, limit: int) -> RowBatch:
        start, end = window.to_epoch()
        response = await self.http.get(context, "/api/search", {"q": query, "start": start, "end": end, "limit": limit})
        summaries = response.decode_json(_SearchResponse).traces[:limit]
        tables = await gather_or_cancel(*(self._fetch_trace(context, summary.trace_id) for summary in summaries))
        return RowBatch(pl.concat([create_empty_table(DataKind.SPANS), *tables]), len(summaries) >= limit)

    async def _fetch_trace(self, context: QueryContext, trace_id: str) -> pl.DataFrame:
        with context.capture_failure("some traces"):
            try:
                return await parse_spans(
                    context, (await self.http.get(context, f"/api/traces/{encode_path_segment(trace_id)}")).content
                )
            except SourceError as error:
                # A search may find a trace that cannot be fetched yet.
                if error.status != 404:
                    raise
        return create_empty_table(DataKind.SPANS)


SOURCE = SourceDefinition(TempoSource, HttpSettings)

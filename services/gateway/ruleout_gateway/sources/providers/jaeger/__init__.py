"""Jaeger's query service, through the original HTTP API if the server has it, and otherwise API v3."""

import asyncio
from collections.abc import Mapping
from functools import partial

import msgspec
import polars as pl

from ruleout.model.incident import DataKind
from ruleout.tables import create_empty_table
from ruleout_gateway.sources.base.errors import OutageError, SourceError
from ruleout_gateway.sources.base.links import build_url
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow
from ruleout_gateway.sources.base.query_session import gather_or_cancel
from ruleout_gateway.sources.base.sampling import RowBatch
from ruleout_gateway.sources.base.settings import HttpSettings
from ruleout_gateway.sources.base.source import Fetcher, HttpSource, SourceDefinition
from ruleout_gateway.sources.base.trace_fetcher import parse_spans, sample_traces
from ruleout_gateway.sources.providers.jaeger.database_calls import extract_database_calls

MAX_TRACE_COUNT = 600
MAX_DEFAULT_SERVICE_COUNT = 4
"""The number of services whose traces are read if the alert names no service."""
DATABASE_DISCOVERY_TRACE_COUNT = 60
"""The number of traces per service that are read to find database calls."""
HTTP_NOT_FOUND = 404


class _ServicesResponse(msgspec.Struct):
    data: list[str] | None = None
    services: list[str] | None = None


class _Dependency(msgspec.Struct):
    parent: str
    child: str


class _DependenciesResponse(msgspec.Struct):
    data: list[_Dependency] | None = None


class JaegerSource(HttpSource[HttpSettings]):
    _is_v3_only = False

    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        return {DataKind.SPANS: self._fetch_spans, DataKind.TOPOLOGY: self._fetch_topology}

    async def _fetch_spans(self, context: QueryContext) -> None:
        services = await self._select_services(context)
        await gather_or_cancel(
            *(self._sample_service_traces(context, service, MAX_TRACE_COUNT // len(services)) for service in services)
        )

    async def _select_services(self, context: QueryContext) -> list[str]:
        available_services = await self._fetch_services(context)
        default_services = [service for service in sorted(available_services) if not service.startswith("jaeger")][
            :MAX_DEFAULT_SERVICE_COUNT
        ]
        return (
            [service for service in context.target_components if service in available_services]
            if context.target_components
            else default_services
        )

    async def _sample_service_traces(self, context: QueryContext, service: str, limit: int) -> None:
        with context.capture_failure(f"traces of {service}"):
            await sample_traces(context, partial(self._fetch_traces, context, service), limit)
            start, end = context.window.to_epoch(10**6)
            link_parameters = {"service": service, "start": start, "end": end, "limit": limit}
            context.add_citation(
                build_url("/api/traces", link_parameters), build_url(f"{self.ui_url}/search", link_parameters)
            )

    async def _fetch_services(self, context: QueryContext) -> list[str]:
        if not self._is_v3_only:
            try:
                return (await self.http.get(context, "/api/services")).decode_json(_ServicesResponse).data or []
            except SourceError as error:
                # For a removed API path, the server may return its UI's HTML page.
                if isinstance(error, OutageError) or error.status not in (HTTP_NOT_FOUND, None):
                    raise
        services = (await self.http.get(context, "/api/v3/services")).decode_json(_ServicesResponse).services or []
        self._is_v3_only = True
        return services

    async def _fetch_traces(self, context: QueryContext, service: str, window: TimeWindow, limit: int) -> RowBatch:
        content = await self._search_traces(context, service, window, limit)
        table = create_empty_table(DataKind.SPANS) if content is None else await parse_spans(context, content)
        return RowBatch(table, table["trace_id"].n_unique() >= limit)

    async def _search_traces(self, context: QueryContext, service: str, window: TimeWindow, limit: int) -> bytes | None:
        if self._is_v3_only:
            start, end = window.to_iso()
            # Servers accept either the camelCase or the snake_case parameter names.
            parameters = {"serviceName": service, "startTimeMin": start, "startTimeMax": end, "searchDepth": limit}
            parameters |= {"service_name": service, "start_time_min": start, "start_time_max": end, "num_traces": limit}
            request = self.http.get(
                context, "/api/v3/traces", {f"query.{key}": str(value) for key, value in parameters.items()}
            )
        else:
            start_micros, end_micros = window.to_epoch(10**6)
            request = self.http.get(
                context, "/api/traces", {"service": service, "start": start_micros, "end": end_micros, "limit": limit}
            )
        try:
            return (await request).content
        except SourceError as error:
            if not (self._is_v3_only and error.status == HTTP_NOT_FOUND):
                raise
        return None

    async def _fetch_topology(self, context: QueryContext) -> None:
        await gather_or_cancel(self._fetch_dependencies(context), self._fetch_database_calls(context))

    async def _fetch_database_calls(self, context: QueryContext) -> None:
        with context.capture_failure("the calls to databases"):
            for service in await self._select_services(context):
                if content := await self._search_traces(
                    context, service, context.window, DATABASE_DISCOVERY_TRACE_COUNT
                ):
                    context.tables.append(
                        pl.DataFrame(
                            sorted(await asyncio.to_thread(extract_database_calls, content)),
                            ["caller", "callee"],
                            orient="row",
                        )
                    )

    async def _fetch_dependencies(self, context: QueryContext) -> None:
        start, end = context.window.to_epoch(1000)
        try:
            response = await self.http.get(context, "/api/dependencies", {"endTs": end, "lookback": end - start})
        except SourceError as error:
            if error.status == HTTP_NOT_FOUND:
                return  # The spans yield the same edges for the services that they cover.
            raise
        calls = [
            (dependency.parent, dependency.child)
            for dependency in response.decode_json(_DependenciesResponse).data or ()
        ]
        context.tables.append(pl.DataFrame(calls, ["caller", "callee"], orient="row"))


SOURCE = SourceDefinition(JaegerSource, HttpSettings)

"""The tools port over gRPC: the client that agents use, and the server of the `tools` role."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import fields
from functools import partial
from io import BytesIO
from typing import Any, get_type_hints

import polars as pl
from pydantic import create_model

from ruleout.adapters.grpc.connection import RoleConnection, ServicerContext, handle_call, serve_role
from ruleout.config.connections import ServiceSettings
from ruleout.ports.tools import Query, QueryResult, Tool, ToolCall, ToolResult, Tools
from ruleout.resilience.single_flight import SingleFlight
from ruleout.rpc import tools_pb2 as wire
from ruleout.rpc.protobuf import to_message, to_model
from ruleout.rpc.tools_pb2_grpc import ToolServiceServicer, ToolServiceStub, add_ToolServiceServicer_to_server
from ruleout.tables import create_empty_table, serialize_table

ROLE_NAME = "tools"
CHUNK_BYTES = 1 << 20
CONNECT_TIMEOUT_SECONDS = 15
RESULT_TTL_SECONDS = 5
"""All pools request the same tables within about this time, so each is read and serialized once."""

_METADATA_FIELDS: dict[str, Any] = {
    field.name: (get_type_hints(QueryResult)[field.name], ...)
    for field in fields(QueryResult)
    if field.name not in ("table", "ignored_metrics")
}
ResultHeader = create_model("ResultHeader", **_METADATA_FIELDS)


class RemoteTools:
    def __init__(self, settings: ServiceSettings, token: str) -> None:
        self._connection = RoleConnection(ROLE_NAME, settings, token, CONNECT_TIMEOUT_SECONDS, wait_for_ready=True)
        self._stub, self._options = ToolServiceStub(self._connection.channel), self._connection.call_options

    async def fetch(self, query: Query) -> QueryResult:
        header, table = wire.Answer(), BytesIO()
        async with self._connection.translate_errors():
            async for chunk in self._stub.Fetch(to_message(query, wire.FetchRequest()), **self._options):
                header.MergeFrom(chunk.answer)
                table.write(chunk.table)
        table_bytes = table.tell()
        table.seek(0)
        rows = await asyncio.to_thread(pl.read_ipc, table) if table_bytes else create_empty_table(query.kind)
        return QueryResult(table=rows, **dict(to_model(header, ResultHeader)))

    async def list_tools(self) -> tuple[Tool, ...]:
        async with self._connection.translate_errors():
            response = await self._stub.ListTools(wire.ListToolsRequest(), **self._options)
        return tuple(to_model(tool, Tool) for tool in response.tools)

    async def call(self, call: ToolCall) -> ToolResult:
        async with self._connection.translate_errors():
            response = await self._stub.CallTool(to_message(call, wire.CallToolRequest()), **self._options)
        return to_model(response, ToolResult)


class _Servicer(ToolServiceServicer):
    def __init__(self, tools: Tools, token: str) -> None:
        self._tools, self._token = tools, token
        self._results = SingleFlight[tuple[wire.Answer, bytes]](RESULT_TTL_SECONDS)

    async def Fetch(self, request: wire.FetchRequest, context: ServicerContext) -> AsyncIterator[wire.FetchResponse]:
        async with handle_call(context, self._token):
            query = to_model(request, Query)
            fetch_serialized = partial(self._fetch_serialized, query)
            is_cacheable = query.scope.snapshot or query.is_repeatable
            header, table = await (
                self._results.run(query.model_dump_json(), fetch_serialized) if is_cacheable else fetch_serialized()
            )
        yield wire.FetchResponse(answer=header)
        for start in range(0, len(table), CHUNK_BYTES):
            yield wire.FetchResponse(table=table[start : start + CHUNK_BYTES])

    async def ListTools(self, request: wire.ListToolsRequest, context: ServicerContext) -> wire.ListToolsResponse:
        async with handle_call(context, self._token):
            return wire.ListToolsResponse(
                tools=[to_message(tool, wire.Tool()) for tool in await self._tools.list_tools()]
            )

    async def CallTool(self, request: wire.CallToolRequest, context: ServicerContext) -> wire.CallToolResponse:
        async with handle_call(context, self._token):
            result = await self._tools.call(to_model(request, ToolCall))
        return to_message(result, wire.CallToolResponse())

    async def _fetch_serialized(self, query: Query) -> tuple[wire.Answer, bytes]:
        result = await self._tools.fetch(query)
        header = to_message(ResultHeader.model_validate(vars(result)), wire.Answer())
        return header, await asyncio.to_thread(serialize_table, result.table) if result.table.height else b""


async def serve_tools(tools: Tools, settings: ServiceSettings, token: str) -> None:
    """Serve `tools` until cancelled. Clients must send `token`."""
    await serve_role(ROLE_NAME, settings, partial(add_ToolServiceServicer_to_server, _Servicer(tools, token)))

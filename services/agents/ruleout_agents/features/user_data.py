"""Merge user-pasted data into the query results from an incident's files or sources."""

import asyncio

from ruleout.model.incident import Scope
from ruleout.ports.query_results import merge_user_data
from ruleout.ports.tools import Query, QueryResult, Tool, ToolCall, ToolResult, Tools


class UserDataMerger:
    def __init__(self, tools: Tools) -> None:
        self._tools = tools

    async def fetch(self, query: Query) -> QueryResult:
        scope = query.scope
        if not scope.supplied:
            return await self._tools.fetch(query)
        scopes = (
            scope.model_copy(update={"supplied": ()}),
            *(Scope(incident=scope.incident, snapshot=name) for name in scope.supplied),
        )
        result, *pasted_results = await asyncio.gather(
            *(self._tools.fetch(query.model_copy(update={"scope": source_scope})) for source_scope in scopes)
        )
        return await asyncio.to_thread(merge_user_data, query.kind, result, pasted_results)

    async def list_tools(self) -> tuple[Tool, ...]:
        return await self._tools.list_tools()

    async def call(self, call: ToolCall) -> ToolResult:
        return await self._tools.call(call)

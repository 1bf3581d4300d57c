"""The implementation of the tools port, which serves the agents' queries and tool calls."""

import asyncio
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from ruleout.ports.tools import Query, QueryResult, Tool, ToolCall, ToolResult
from ruleout_gateway.query.snapshots import SnapshotStore

if TYPE_CHECKING:
    from ruleout_gateway.query.live_sources import LiveSources


class ToolGateway:
    def __init__(self, snapshots: SnapshotStore, create_live_sources: "Callable[[], LiveSources]") -> None:
        """`create_live_sources` is called on first use, so that file-based investigations import no source client."""
        self._snapshots, self._create_live_sources = snapshots, create_live_sources

    @cached_property
    def live_sources(self) -> "LiveSources":
        return self._create_live_sources()

    async def fetch(self, query: Query) -> QueryResult:
        if query.scope.snapshot:
            return await self._snapshots.load_result(query.scope.snapshot, query.kind)
        return await self.live_sources.fetch(query)

    async def list_tools(self) -> tuple[Tool, ...]:
        return await self.live_sources.list_tools()

    async def call(self, call: ToolCall) -> ToolResult:
        return await self.live_sources.call(call)

    def validate_settings(self) -> None:
        """Raise `InputError` for a misconfigured source now, instead of at the first alert."""
        _ = self.live_sources

    async def run_until_cancelled(self) -> None:
        """Wait until cancelled, then close connections and stop the MCP servers that were started."""
        try:
            await asyncio.Event().wait()
        finally:
            if "live_sources" in vars(self):
                await self.live_sources.close()

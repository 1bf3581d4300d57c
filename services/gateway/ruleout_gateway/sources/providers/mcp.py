"""Any MCP server. Only the tools in the settings' allowlist can be called, whatever else the server offers."""

from typing import Any

from pydantic import Field

from ruleout.ports.tools import Tool
from ruleout_gateway.formats.message_text import format_list
from ruleout_gateway.sources.base.cached_value import CachedValue
from ruleout_gateway.sources.base.mcp_session import McpConnectionSettings, McpSession
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.source import LiveSource, SourceDefinition

MAX_PAGE_COUNT = 20
MAX_DESCRIPTION_LENGTH = 1000


class McpSourceSettings(McpConnectionSettings):
    tools: tuple[str, ...] = Field(min_length=1)


class McpSource(LiveSource[McpSourceSettings]):
    def __init__(self, name: str, settings: McpSourceSettings) -> None:
        super().__init__(name, settings)
        self._session = McpSession(settings, self.policy)
        self._tool_cache = CachedValue(self._fetch_tools)

    async def list_tools(self, context: QueryContext) -> list[Tool]:
        tools, problems = await self._tool_cache.get(context)
        context.warnings += problems
        return tools

    async def call_tool(self, context: QueryContext, tool: str, arguments: dict[str, Any]) -> str:
        return await self._session.call_tool(context, tool, arguments)

    async def close(self) -> None:
        await self._session.close()

    async def _fetch_tools(self, context: QueryContext) -> tuple[list[Tool], list[str]]:
        tools_by_name: dict[str, Any] = {}
        cursor = None
        for _ in range(MAX_PAGE_COUNT):
            page = await self._session.send_request(
                context,
                lambda client, page_cursor=cursor: client.list_tools(cursor=page_cursor),  # type: ignore[misc]
            )
            tools_by_name |= {tool.name: tool for tool in page.tools if tool.name in self.settings.tools}
            if not (cursor := page.next_cursor):
                break
        # The read-only hint is untrusted, so it can only exclude a tool.
        writing_tools = [
            name
            for name, tool in tools_by_name.items()
            if tool.annotations and tool.annotations.read_only_hint is False
        ]
        missing_tools = [name for name in self.settings.tools if name not in tools_by_name]
        problems = [f"has no tool {format_list(missing_tools)}"] if missing_tools else []
        if writing_tools:
            problems.append(f"says that {format_list(writing_tools)} can write, so Ruleout does not call it")
        tools = [
            Tool(name=name, description=(tool.description or "")[:MAX_DESCRIPTION_LENGTH], parameters=tool.input_schema)
            for name, tool in tools_by_name.items()
            if name not in writing_tools
        ]
        return tools, problems


SOURCE = SourceDefinition(McpSource, McpSourceSettings)

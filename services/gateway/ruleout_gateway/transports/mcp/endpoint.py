"""The `/mcp` endpoint. It is stateless, so any replica can serve any request."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from ruleout_gateway.application.use_cases import Application

if TYPE_CHECKING:
    from mcp.server.mcpserver import MCPServer

MCP_PATH = "/mcp"


def create_mcp_route(application: Application, max_body_bytes: int) -> Route:
    return Route(MCP_PATH, _McpEndpoint(application, max_body_bytes), methods=["POST"])


class _McpEndpoint:
    def __init__(self, application: Application, max_body_bytes: int) -> None:
        self._application, self._max_body_bytes = application, max_body_bytes
        self._server: MCPServer | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._server is None:
            # Import lazily: the SDK takes almost a second to load, and many servers have no MCP client.
            tools = await asyncio.to_thread(import_module, "ruleout_gateway.transports.mcp.tools")
            self._server = tools.create_mcp_server(self._application)
        from mcp.server.transport_security import TransportSecuritySettings  # noqa: PLC0415

        app = self._server.streamable_http_app(
            json_response=True,
            stateless_http=True,
            max_request_body_size=self._max_body_bytes,
            # DNS rebinding is harmless: the middleware requires a bearer token, which browsers never send
            # automatically.
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )
        async with app.router.lifespan_context(app):
            await app(scope, receive, send)

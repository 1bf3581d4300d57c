"""`ruleout mcp`."""

import asyncio
from dataclasses import replace

from ruleout.config.settings import Settings, load_settings
from ruleout.model.role import Role
from ruleout_cli.client.factory import open_local_client, require_local_store
from ruleout_gateway.transports.mcp.tools import create_mcp_server


def run_mcp_server() -> None:
    """Serve Ruleout's tools to an MCP client on standard input and output."""
    settings = load_settings()
    require_local_store(settings, message="RULEOUT_URL is set: point the MCP client at that server's /mcp instead")
    asyncio.run(_serve_stdio(settings))


async def _serve_stdio(settings: Settings) -> None:
    async with open_local_client(settings, with_workers=True) as client:
        principal = replace(client.principal, role=Role.RESPONDER, origin="mcp stdio")
        await create_mcp_server(client.application, principal).run_stdio_async()

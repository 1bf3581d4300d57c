"""An MCP server for tests. It listens on the port given as its argument, or uses stdio without one."""

import os
import sys

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("parcels")


@server.tool()
def find(parcel: int) -> str:
    """Where a parcel is."""
    if parcel == 0:
        os._exit(1)
    if parcel < 0:
        raise ValueError("no such parcel")
    return f"parcel {parcel} is at the depot; password=hunter2; inherited {os.environ.get('RULEOUT_API_TOKEN')}"


@server.tool()
def unlisted() -> str:
    return "reached"


@server.tool(annotations=ToolAnnotations(read_only_hint=False))
def reroute() -> str:
    return "reached"


if __name__ == "__main__":
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()

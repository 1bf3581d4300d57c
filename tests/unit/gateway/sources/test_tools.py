import asyncio
import json
import socket
import sys
from pathlib import Path

import psutil
import pytest

from ruleout.ports.tools import ToolCall
from ruleout_gateway.sources.base import mcp_session
from tests.support.fake_http_server import open_gateway

SERVER_COMMAND = [sys.executable, str(Path(__file__).with_name("parcel_server.py"))]
LOAD_TOOL = {
    "description": "A load by its number",
    "path": "/loads/{load}",
    "parameters": {"load": {}, "history": {"type": "boolean", "required": False}},
    "empty_on": [404],
}


def build_call(tool, **arguments):
    return ToolCall(tool=tool, arguments=arguments, investigation="first")


async def test_http_tool_sends_one_get_with_substituted_arguments(serve, data_directory):
    api = await serve({"/v2/loads/44%2071%3F": {"state": "stuck", "api_key": "abc123"}})
    source = api.build_source_config(type="http", url=f"{api.url}/v2", tools={"load": LOAD_TOOL})
    async with open_gateway(data_directory, {"freight": source}) as gateway:
        (tool,) = await gateway.list_tools()
        result, cached_result = [
            await gateway.call(build_call("freight.load", load="44 71?", history=True)) for _ in range(2)
        ]
        assert [(request.method, dict(request.query)) for request in api.requests] == [("GET", {"history": "true"})]
        assert (await gateway.call(build_call("freight.load", load="9"))).ending == "empty"
    assert (tool.name, tool.parameters["required"]) == ("freight.load", ["load"])
    assert json.loads(result.text) == {"state": "stuck", "api_key": "[redacted:1]"}
    assert (result, result.citation.query) == (cached_result, "GET /loads/44%2071%3F?history=true")


@pytest.mark.parametrize(
    ("tool", "arguments", "expected_status"),
    [
        ("freight.cancel", {}, "denied"),
        ("nowhere.load", {}, "denied"),
        ("freight.load", {}, "failed"),
        ("freight.load", {"load": 4}, "failed"),
        ("freight.load", {"load": ".."}, "failed"),
        ("freight.load", {"load": "4/cancel"}, "failed"),
        ("freight.load", {"load": "4", "other": "x"}, "failed"),
    ],
)
async def test_invalid_tool_call_sends_no_request(serve, data_directory, tool, arguments, expected_status):
    api = await serve({})
    async with open_gateway(
        data_directory, {"freight": api.build_source_config(type="http", tools={"load": LOAD_TOOL})}
    ) as gateway:
        result = await gateway.call(build_call(tool, **arguments))
    assert (result.ending, len(result.problems), api.requests) == (expected_status, 1, [])


async def test_mcp_subprocess_serves_allowed_tools_and_is_restarted_and_stopped(data_directory, monkeypatch):
    monkeypatch.setenv("RULEOUT_API_TOKEN", "ours-alone")
    source = {"type": "mcp", "command": SERVER_COMMAND, "tools": ["find", "reroute"], "timeout": 120, "retries": 0}
    async with open_gateway(data_directory, {"parcels": source}) as gateway:
        assert [tool.name for tool in await gateway.list_tools()] == ["parcels.find"]
        for tool in ("unlisted", "reroute"):
            assert (await gateway.call(build_call(f"parcels.{tool}"))).ending == "denied"
        for parcel in (-1, 0):
            assert (await gateway.call(build_call("parcels.find", parcel=parcel))).ending == "failed"
        result = await gateway.call(build_call("parcels.find", parcel=7))
    assert (result.ending, "hunter2" in result.text) == ("found", False)
    assert result.text.startswith("parcel 7 is at the depot") and result.text.endswith("inherited None")
    assert not [
        child
        for child in psutil.Process().children()
        if child.status() != "zombie" and SERVER_COMMAND[1] in child.cmdline()
    ]


async def test_mcp_server_is_reachable_over_http(data_directory):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    process = await asyncio.create_subprocess_exec(*SERVER_COMMAND, str(port), stderr=asyncio.subprocess.PIPE)
    try:
        async with asyncio.timeout(120):
            await process.stderr.readuntil(b"Uvicorn running")
        source = {"url": f"http://127.0.0.1:{port}/mcp", "tools": ["find"], "timeout": 120}
        async with open_gateway(data_directory, {"mcp": source}) as gateway:
            assert "depot" in (await gateway.call(build_call("mcp.find", parcel=7))).text
    finally:
        process.kill()
        await process.wait()


async def test_unavailable_mcp_server_is_omitted(serve, data_directory, tmp_path):
    missing_program = {"type": "mcp", "command": [str(tmp_path / "absent")], "tools": ["find"]}
    async with open_gateway(
        data_directory, {"a": missing_program, "b": (await serve({})).build_source_config(type="mcp", tools=["find"])}
    ) as gateway:
        assert await gateway.list_tools() == ()
        assert "cannot be run" in (await gateway.call(build_call("a.find"))).problems[0]


async def test_mcp_handshake_times_out_and_is_retried(serve, data_directory, monkeypatch):
    async def wait_forever(_):
        await asyncio.Event().wait()

    monkeypatch.setattr(mcp_session, "CONNECT_TIMEOUT_SECONDS", 0.2)
    server = await serve({"/*": wait_forever})
    async with open_gateway(data_directory, {"mcp": server.build_source_config(tools=["find"], retries=0)}) as gateway:
        assert "did not greet" in (await gateway.call(build_call("mcp.find"))).problems[0]
        monkeypatch.setattr(mcp_session, "CONNECT_TIMEOUT_SECONDS", 120)
        server.routes = {}
        assert "no MCP server answers" in (await gateway.call(build_call("mcp.find"))).problems[0]

import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.steering import (
    RATES_DOWN,
    TIMEOUT_SECONDS,
    build_rates_logs,
    upload_incident,
    write_uninstrumented_incident,
)


@asynccontextmanager
async def connect_client(gateway, headers=None, **options):
    headers = headers or {"Authorization": f"Bearer {gateway.token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=TIMEOUT_SECONDS, trust_env=False) as http,
        Client(streamable_http_client(f"{gateway.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


async def call_tool(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def get_tool_error(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_mcp_starts_lists_and_gets_investigation_in_both_protocols(gateway, mode):
    async with connect_client(gateway, mode=mode) as client:
        tools = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
        assert (tools["get_evidence"], tools["investigate"], "investigate_files" in tools) == (True, False, False)
        started = await call_tool(client, "investigate", service="checkout", wait_seconds=TIMEOUT_SECONDS)
        assert (started["status"], started["root_cause"]) == ("concluded", None)
        assert [row["id"] for row in (await call_tool(client, "list_investigations"))["items"]] == [started["id"]]
        assert await call_tool(client, "get_investigation", id=started["id"]) == started
        assert "give a title" in await get_tool_error(client, "investigate")


async def test_mcp_returns_evidence_and_records_feedback(gateway, tmp_path):
    result = await upload_incident(gateway, write_uninstrumented_incident(tmp_path / "incident"))
    async with connect_client(gateway) as client:
        (evidence,) = (await call_tool(client, "get_evidence", id=result["id"], evidence=["E1"]))["evidence"]
        assert evidence["query"] == result["evidence"][0]["query"]
        assert "no evidence E999" in await get_tool_error(client, "get_evidence", id=result["id"], evidence=["E999"])
        await call_tool(
            client, "give_feedback", id=result["id"], feedback={"component": "rates", "mechanism": "oom_kill"}
        )
    (feedback,) = await gateway.ruleout.feedback_repository.list_feedback(result["id"])
    assert (feedback.by, feedback.mechanism) == ("admin", "oom_kill")


async def test_mcp_enforces_same_permissions_as_rest(gateway, tmp_path):
    result = await upload_incident(gateway, write_uninstrumented_incident(tmp_path / "incident"))
    assert (await gateway.http.post("/mcp", json={}, headers={"Authorization": "Bearer no"})).status_code == 401
    async with connect_client(gateway, await gateway.create_auth_headers("viewer", "mail")) as client:
        assert "does not allow" in await get_tool_error(client, "investigate", service="mail")
        assert "no such investigation" in await get_tool_error(client, "get_investigation", id=result["id"])
        assert (await call_tool(client, "list_investigations"))["items"] == []


async def test_mcp_runs_guided_investigation_over_stdio(tmp_path):
    directory, command = (
        write_uninstrumented_incident(tmp_path / "incident"),
        str(Path(sys.executable).with_name("ruleout")),
    )
    server = StdioServerParameters(
        command=command, args=["mcp"], env={"RULEOUT_DATA": str(tmp_path / "data")}, cwd=tmp_path
    )
    wait_options = {"wait_seconds": TIMEOUT_SECONDS}
    async with Client(server) as client:
        result = await call_tool(client, "investigate_files", path=str(directory), mode="guided", **wait_options)
        assert result["waiting_for"] == "choice"
        result = await call_tool(client, "steer", id=result["id"], act={"act": "choose", **RATES_DOWN}, **wait_options)
        assert result["waiting_for"] == "data"
        action = {"act": "supply", "request": result["requests"][0]["id"], "text": build_rates_logs()}
        result = await call_tool(client, "steer", id=result["id"], act=action, **wait_options)
        assert any("OutOfMemory" in hypothesis["detail"] for hypothesis in result["hypotheses"] + result["choices"])
        assert "no such file" in await get_tool_error(client, "investigate_files", path=str(tmp_path / "absent"))

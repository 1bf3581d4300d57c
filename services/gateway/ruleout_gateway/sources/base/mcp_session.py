"""A persistent connection to an MCP server, opened on first use and reopened after a failure."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import Field, SecretStr, model_validator

from ruleout_gateway.sources.base.credentials import create_http_client
from ruleout_gateway.sources.base.errors import OutageError, SourceError, TransientError
from ruleout_gateway.sources.base.http_client import shorten_error
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.request_policy import RequestPolicy
from ruleout_gateway.sources.base.settings import BaseUrl, CredentialSettings

if TYPE_CHECKING:
    from mcp import Client

CONNECT_TIMEOUT_SECONDS = 120
"""Much longer than the request timeout, since a command's first run may install the server."""

ResultT = TypeVar("ResultT")


class McpConnectionSettings(CredentialSettings):
    url: BaseUrl | None = None
    command: tuple[str, ...] = ()
    """The program and its arguments. They are not interpreted by a shell."""
    env: dict[str, SecretStr] = Field(default_factory=dict)
    """The program's environment. It inherits only basic variables, such as PATH and HOME, from Ruleout."""

    @model_validator(mode="after")
    def _validate_single_transport(self) -> "McpConnectionSettings":
        if bool(self.url) == bool(self.command):
            raise ValueError("give either url or command")
        return self


class McpSession:
    def __init__(self, settings: McpConnectionSettings, policy: RequestPolicy) -> None:
        self._settings, self._policy = settings, policy
        self._connection_task: asyncio.Task[None] | None = None
        self._client_future: asyncio.Future[Client | SourceError]

    async def send_request(self, context: QueryContext, request: "Callable[[Client], Awaitable[ResultT]]") -> ResultT:
        return await self._policy.execute(context.budget, lambda: self._execute_request(request))

    async def call_tool(self, context: QueryContext, tool: str, arguments: dict[str, Any]) -> str:
        result = await self.send_request(context, lambda client: client.call_tool(tool, arguments))
        text = "\n".join(part.text for part in result.content if part.type == "text")
        if result.is_error:
            # MCP has no status codes. Status 400 allows a retry with a shorter time range.
            raise SourceError(shorten_error(text) or "the tool failed", 400)
        text = text or ("" if result.structured_content is None else json.dumps(result.structured_content))
        if len(text) > self._settings.response_bytes:
            raise SourceError("the answer is over response_bytes")
        return text

    async def close(self) -> None:
        if connection_task := self._connection_task:
            self._connection_task = None
            connection_task.cancel()
            await asyncio.gather(connection_task, return_exceptions=True)

    async def _execute_request(self, request: "Callable[[Client], Awaitable[ResultT]]") -> ResultT:
        from mcp import MCPError  # noqa: PLC0415
        from mcp.types import CONNECTION_CLOSED  # noqa: PLC0415

        if self._connection_task is None or self._connection_task.done():
            self._client_future = asyncio.get_running_loop().create_future()
            self._connection_task = asyncio.create_task(self._run_connection(self._client_future))
        connection_task, client = self._connection_task, await asyncio.shield(self._client_future)
        if isinstance(client, SourceError):
            raise client
        try:
            return await request(client)
        except MCPError as error:
            if error.code != CONNECTION_CLOSED:
                raise SourceError(shorten_error(error.message)) from None
        if self._connection_task is connection_task:
            await self.close()
        raise TransientError("the server closed the connection")

    async def _run_connection(self, client_future: "asyncio.Future[Client | SourceError]") -> None:
        """Open the connection and keep it open until cancelled.

        The SDK's contexts must be entered and exited by one task.
        """
        failure: SourceError = TransientError("no connection")
        try:
            async with AsyncExitStack() as stack:
                async with asyncio.timeout(CONNECT_TIMEOUT_SECONDS):
                    client = await self._connect(stack)
                client_future.set_result(client)
                await asyncio.Event().wait()
        except TimeoutError:
            failure = OutageError(f"the server did not greet within {CONNECT_TIMEOUT_SECONDS:g} s")
        except OSError as error:
            failure = OutageError(f"its command cannot be run ({error.strerror})")
        except Exception:  # noqa: BLE001 - the SDK raises groups of whatever its transport did
            failure = TransientError("no MCP server answers there, or it refused the credentials")
        finally:
            if not client_future.done():
                client_future.set_result(failure)

    async def _connect(self, stack: AsyncExitStack) -> "Client":
        from mcp import Client, StdioServerParameters  # noqa: PLC0415
        from mcp.client.stdio import stdio_client  # noqa: PLC0415
        from mcp.client.streamable_http import streamable_http_client  # noqa: PLC0415

        settings = self._settings
        if settings.url:
            http_client = await stack.enter_async_context(create_http_client(str(settings.url), settings))
            transport = streamable_http_client(str(settings.url), http_client=http_client)
        else:
            env = {name: value.get_secret_value() for name, value in settings.env.items()}
            server_parameters = StdioServerParameters(
                command=settings.command[0], args=list(settings.command[1:]), env=env
            )
            # Discard the server's stderr, which is not redacted.
            transport = stdio_client(server_parameters, stack.enter_context(Path(os.devnull).open("w")))  # noqa: ASYNC230, SIM115
        return await stack.enter_async_context(Client(transport, validate_tool_results=False))

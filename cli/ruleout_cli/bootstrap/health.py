"""`/healthz` and `/readyz` for a process that has no API."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from http import HTTPStatus

from ruleout.errors import InputError

REQUEST_TIMEOUT_SECONDS = 15


async def serve_health(is_ready: Callable[[], Awaitable[bool]], host: str, port: int) -> None:
    async def handle_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
            request = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), REQUEST_TIMEOUT_SECONDS)
            match request.split()[1:2]:
                case [b"/healthz"]:
                    status = HTTPStatus.OK
                case [b"/readyz"]:
                    status = HTTPStatus.OK if await is_ready() else HTTPStatus.SERVICE_UNAVAILABLE
                case _:
                    status = HTTPStatus.NOT_FOUND
            writer.write(
                f"HTTP/1.1 {status} {status.phrase}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode()
            )

    try:
        server = await asyncio.start_server(handle_connection, host, port)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    await server.serve_forever()

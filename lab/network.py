"""A TCP proxy between two services that can add delay outside every server span."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from lab.shop.topology import HOST

JITTER = 0.2


class Network:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._delay_seconds: dict[str, float] = {}

    def set_delay(self, service: str, seconds: float) -> None:
        """Delay all that `service` sends, responses and requests, by `seconds`, as netem on its interface would."""
        self._delay_seconds[service] = seconds

    @asynccontextmanager
    async def open_link(self, caller: str, callee: str, port: int) -> AsyncIterator[str]:
        """Yield the address at which `caller` reaches `callee`."""
        connections: set[asyncio.Task[None]] = set()

        def accept_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            connection = asyncio.create_task(self._forward_connection(caller, callee, port, reader, writer))
            connections.add(connection)
            connection.add_done_callback(connections.discard)

        server = await asyncio.start_server(accept_connection, HOST, 0)
        try:
            yield f"http://{HOST}:{server.sockets[0].getsockname()[1]}"
        finally:
            server.close()
            for connection in connections:
                connection.cancel()
            await asyncio.gather(*connections, return_exceptions=True)

    async def _forward_connection(
        self, caller: str, callee: str, port: int, from_caller: asyncio.StreamReader, to_caller: asyncio.StreamWriter
    ) -> None:
        try:
            from_callee, to_callee = await asyncio.open_connection(HOST, port)
        except OSError:
            to_caller.close()
            return
        await asyncio.gather(
            self._copy_stream(caller, from_caller, to_callee), self._copy_stream(callee, from_callee, to_caller)
        )

    async def _copy_stream(self, sender: str, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError):
                while data := await source.read(65536):
                    if seconds := self._delay_seconds.get(sender):
                        await asyncio.sleep(seconds * self._rng.gauss(1, JITTER))
                    sink.write(data)
                    await sink.drain()
        finally:
            sink.close()

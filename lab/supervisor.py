"""Supervises one service's process and collects its output."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from lab.shop.server import LaunchConfig
from lab.shop.topology import HOST

RESTART_BACKOFF_SECONDS = 1.0
START_TIMEOUT_SECONDS = 60.0
POLL_INTERVAL_SECONDS = 0.05


class Supervisor:
    def __init__(self, config: LaunchConfig) -> None:
        self.config = config
        self.url = f"http://{HOST}:{config['port']}"
        self.restart_count = 0
        self.output: list[bytes] = []
        self._process: Process | None = None
        self._is_replacing = False

    @asynccontextmanager
    async def run(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._run_with_restarts())
        try:
            yield
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    async def wait_until_ready(self) -> None:
        try:
            async with asyncio.timeout(START_TIMEOUT_SECONDS):
                while not await self._is_listening():  # noqa: ASYNC110  (no event tells that a port has opened)
                    await asyncio.sleep(POLL_INTERVAL_SECONDS)
        except TimeoutError:
            raise TimeoutError(f"{self.config['name']} did not start within {START_TIMEOUT_SECONDS:.0f} s") from None

    def replace_process(self) -> None:
        """Stop the process and immediately start one with `config`.

        As in a rollout, `restart_count` does not change.
        """
        if self._process and self._process.returncode is None:
            self._is_replacing = True
            self._process.terminate()

    async def _is_listening(self) -> bool:
        try:
            _, writer = await asyncio.open_connection(HOST, self.config["port"])
        except OSError:
            return False
        writer.close()
        return True

    async def _run_with_restarts(self) -> None:
        while True:
            await self._run_once()
            if not self._is_replacing:
                await asyncio.sleep(RESTART_BACKOFF_SECONDS)
                self.restart_count += 1
            self._is_replacing = False

    async def _run_once(self) -> None:
        # A separate session isolates the process from the terminal's Ctrl-C, so only the supervisor stops it.
        process = self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "lab.shop.server", json.dumps(self.config)),
            stdin=PIPE,
            stdout=PIPE,
            cwd=Path(__file__).parent.parent,
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        try:
            async for line in process.stdout:
                if line.endswith(b"\n"):
                    self.output.append(line)
        finally:
            process.stdin.close()
            await process.stdout.read()
            await process.wait()

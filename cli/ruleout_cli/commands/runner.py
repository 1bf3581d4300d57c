"""Run a command's coroutine with an open client."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from ruleout.config.settings import load_settings
from ruleout_cli.client.factory import open_client, open_local_client, require_local_store
from ruleout_cli.client.protocol import RuleoutClient

if TYPE_CHECKING:
    from ruleout_cli.client.local import LocalClient

ReturnT = TypeVar("ReturnT")


def run_with_client(operation: Callable[[RuleoutClient], Awaitable[ReturnT]], *, with_workers: bool = False) -> ReturnT:
    """Return the result of `operation` on the client that the settings select."""

    async def run_operation() -> ReturnT:
        async with open_client(load_settings(), with_workers=with_workers) as client:
            return await operation(client)

    return asyncio.run(run_operation())


def run_locally(operation: "Callable[[LocalClient], Awaitable[ReturnT]]") -> ReturnT:
    """Return the result of `operation`, which calls use cases that have no REST route."""
    settings = load_settings()
    require_local_store(settings)

    async def run_operation() -> ReturnT:
        async with open_local_client(settings) as client:
            return await operation(client)

    return asyncio.run(run_operation())

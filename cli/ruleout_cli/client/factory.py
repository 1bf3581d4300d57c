"""Choose between the local and the remote client. No other module reads `settings.url`."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING

from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout_cli.client.protocol import RuleoutClient

if TYPE_CHECKING:
    from ruleout_cli.client.local import LocalClient


def open_client(settings: Settings, *, with_workers: bool = False) -> AbstractAsyncContextManager[RuleoutClient]:
    """Open a client for the server at `settings.url`, or else for the local store.

    Pass `with_workers` to investigate or steer, so that a local client starts the roles that do the work.
    """
    if settings.url:
        from ruleout_cli.client.remote import connect_to_server

        return connect_to_server(settings.url, settings)
    return open_local_client(settings, with_workers=with_workers)


@asynccontextmanager
async def open_local_client(settings: Settings, *, with_workers: bool = False) -> "AsyncIterator[LocalClient]":
    from ruleout_cli.bootstrap.container import open_container
    from ruleout_cli.client.local import LocalClient

    if with_workers:
        from ruleout_cli.bootstrap.lifecycle import run_in_process

        container_context = run_in_process(settings)
    else:
        container_context = open_container(settings)
    async with container_context as container:
        yield LocalClient(container)


def require_local_store(settings: Settings, *, command: str = "it", message: str | None = None) -> None:
    """Raise InputError if `settings` name a server, since local data could be mistaken for the server's.

    The error is `message`, or by default advises to run `command` on the server.
    """
    if settings.url:
        raise InputError(
            message
            or "this command works on the store, not through RULEOUT_URL: unset that and set RULEOUT_DATA or "
            f"RULEOUT_MONGO_URL, or run {command} where the server runs"
        )

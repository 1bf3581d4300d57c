"""The connection to NATS, configured to leave an unresponsive server within seconds."""

from collections.abc import Awaitable, Callable
from typing import Any

from faststream.nats import NatsBroker, NatsCredentials, NatsSecurity
from nats.aio.client import Client

from ruleout.config.settings import NatsSettings

PING_INTERVAL_SECONDS = 2
MAX_OUTSTANDING_PING_COUNT = 2
"""A frozen server keeps its connections open, so only unanswered pings reveal it."""


def create_broker(url: str, settings: NatsSettings, on_error: Callable[[Exception], Awaitable[None]]) -> NatsBroker:
    """Return a broker for the comma-separated servers in `url`, which reconnects indefinitely."""
    tls = settings.tls.create_client_context() if settings.tls else None
    if settings.credentials:
        security: NatsSecurity = NatsCredentials.from_file(settings.credentials, ssl_context=tls)
    else:
        security = NatsSecurity(ssl_context=tls)
    return NatsBroker(
        url.split(","),
        security=security,
        name="ruleout",
        max_reconnect_attempts=-1,
        reconnect_time_wait=1,
        ping_interval=PING_INTERVAL_SECONDS,
        max_outstanding_pings=MAX_OUTSTANDING_PING_COUNT,
        error_cb=on_error,
        graceful_timeout=0.1,
        logger=None,
        serializer=None,
    )


def abort_closing_socket(client: Client) -> None:
    """Abort the socket of `client` if it is waiting for an orderly close.

    nats-py awaits the close before it reconnects, and offers no timeout. A frozen server never completes a TLS
    shutdown, and never reads buffered data.
    """
    writer: Any = getattr(client._transport, "_io_writer", None)
    if client.is_reconnecting and writer and writer.is_closing():
        writer.transport.abort()

"""The channel, server, token check and error mapping that the gRPC services between roles share."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from hmac import compare_digest
from pathlib import Path
from typing import Any

import grpc

from ruleout.config.connections import ServiceSettings
from ruleout.errors import CallFailedError, InputError, UnavailableError

CALL_TIMEOUT_SECONDS = 300
SHUTDOWN_GRACE_SECONDS = 20
KEEPALIVE_MS = 10_000
"""The interval and timeout of pings during a call, which detect a frozen or disconnected replica."""
SERVER_OPTIONS = [
    # Clients re-resolve DNS only when a connection ends, so unlimited connections would never reach a new replica.
    ("grpc.max_connection_age_ms", 60_000),
    ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MS // 2),
]
CHANNEL_OPTIONS = [
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    ("grpc.keepalive_timeout_ms", KEEPALIVE_MS),
    ("grpc.http2.ping_timeout_ms", KEEPALIVE_MS),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.enable_http_proxy", 0),
    ("grpc.lb_policy_name", "round_robin"),
]
RETRY_POLICY = {
    "maxAttempts": 3,
    "initialBackoff": "0.05s",
    "maxBackoff": "0.1s",
    "backoffMultiplier": 2,
    "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
}
"""A replica that is stopping cancels the calls that it has received but not started."""

OUTAGE_STATUS_CODES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.DEADLINE_EXCEEDED)

ServicerContext = grpc.aio.ServicerContext[Any, Any]

log = logging.getLogger(__name__)


class RoleConnection:
    def __init__(
        self, role: str, settings: ServiceSettings, token: str, connect_timeout_seconds: float, *, wait_for_ready: bool
    ) -> None:
        """Create a channel to `role`, which connects on the first call.

        With `wait_for_ready`, a call waits up to `connect_timeout_seconds` for the role to come back. Without it, a
        call fails after the brief retries of RETRY_POLICY, so the role's methods must be idempotent.
        """
        # Despite its name, this option is the timeout of one connection attempt.
        options: list[tuple[str, object]] = [
            *CHANNEL_OPTIONS,
            ("grpc.min_reconnect_backoff_ms", int(connect_timeout_seconds * 1000)),
        ]
        if not wait_for_ready:
            service_config = {"methodConfig": [{"name": [{}], "retryPolicy": RETRY_POLICY}]}
            options.append(("grpc.service_config", json.dumps(service_config)))
        if tls := settings.tls:
            credentials = grpc.ssl_channel_credentials(_read_pem(tls.ca))
            self.channel = grpc.aio.secure_channel(settings.address, credentials, options)
        else:
            self.channel = grpc.aio.insecure_channel(settings.address, options)
        self.call_options: dict[str, Any] = {
            "metadata": (("authorization", f"Bearer {token}"),),
            "timeout": CALL_TIMEOUT_SECONDS,
        }
        self._description = f"the {role} role at {settings.address}"
        self._connect_timeout_seconds, self._wait_for_ready = connect_timeout_seconds, wait_for_ready

    @asynccontextmanager
    async def translate_errors(self) -> AsyncIterator[None]:
        """Raise UnavailableError if the role cannot be reached, or if a call within the block fails."""
        try:
            if self._wait_for_ready:
                await asyncio.wait_for(self.channel.channel_ready(), self._connect_timeout_seconds)
            yield
        except TimeoutError as error:
            raise UnavailableError(f"{self._description} cannot be reached") from error
        except grpc.aio.AioRpcError as error:
            is_connected = self.channel.get_state() == grpc.ChannelConnectivity.READY
            if error.code() == grpc.StatusCode.UNAVAILABLE and not is_connected:
                # The message appears in verdicts, whose readers have no use for transport details.
                log.warning("No connection to %s: %s", self._description, error.details())
                raise UnavailableError(f"{self._description} cannot be reached") from error
            error_type = UnavailableError if error.code() in OUTAGE_STATUS_CODES else CallFailedError
            raise error_type(f"{self._description}: {error.details()}") from error


@asynccontextmanager
async def handle_call(context: ServicerContext, token: str) -> AsyncIterator[None]:
    """Abort the call unless it carries `token`, and convert an exception within the block to a status."""
    authorization = next((value for name, value in context.invocation_metadata() or () if name == "authorization"), "")
    if not compare_digest(str(authorization).encode(), f"Bearer {token}".encode()):
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")
    try:
        yield
    except UnavailableError as error:
        await context.abort(grpc.StatusCode.UNAVAILABLE, str(error))
    except InputError as error:
        await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
    except Exception as error:
        # The status appears in verdicts, and the exception's message may quote stored data.
        log.exception("A call from an agent failed")
        await context.abort(grpc.StatusCode.INTERNAL, f"the call failed ({type(error).__name__})")


async def serve_role(role: str, settings: ServiceSettings, add_servicer: Callable[[grpc.aio.Server], None]) -> None:
    """Serve until cancelled. Raise InputError, naming the settings section `role`, if the port cannot be bound."""
    server = grpc.aio.server(options=SERVER_OPTIONS)
    add_servicer(server)
    try:
        if tls := settings.tls:
            key_pair = _read_pem(tls.key) or b"", _read_pem(tls.certificate) or b""
            server.add_secure_port(settings.listen, grpc.ssl_server_credentials([key_pair]))
        else:
            server.add_insecure_port(settings.listen)
    except RuntimeError as error:
        raise InputError(f"cannot listen on {settings.listen}; check {role}.listen and {role}.tls") from error
    await server.start()
    try:
        await asyncio.Event().wait()
    finally:
        await server.stop(SHUTDOWN_GRACE_SECONDS)


def _read_pem(path: Path | None) -> bytes | None:
    return path.read_bytes() if path else None

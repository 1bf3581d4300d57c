"""Runs the HTTP and gRPC servers until they are cancelled."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from ipaddress import ip_address

import httpx2
import uvicorn
from fastapi import FastAPI

from ruleout.config.gateway import ApiSettings
from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout_gateway.application.dependencies import ApplicationDependencies
from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.auth.tokens import TOKEN_FILE_NAME
from ruleout_gateway.notifications.channels.slack.threads import SlackThreadStore
from ruleout_gateway.server.app import create_app
from ruleout_gateway.server.grpc_server import serve_grpc

SHUTDOWN_GRACE_SECONDS = 5
BACKLOG = 2048
KEEP_ALIVE_SECONDS = 75
"""Longer than the idle timeout of load balancers, so that the load balancer closes the connection first."""

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Install no signal handlers: the process may run other roles, and its owner handles signals."""
        yield


async def serve_api(
    dependencies: ApplicationDependencies, application: Application, settings: Settings, port: int
) -> None:
    api_settings = settings.api
    async with httpx2.AsyncClient() as http_client:
        app = create_app(dependencies, application, settings, http_client)
        server = _Server(_build_uvicorn_config(app, api_settings))
        with _open_listener(api_settings.host, port) as listener:
            async with (
                serve_grpc(application, dependencies, api_settings, SHUTDOWN_GRACE_SECONDS),
                _serve_slack(app, dependencies, application, settings),
            ):
                _log_startup(settings, listener)
                server_task = asyncio.create_task(server.serve([listener]))
                try:
                    await asyncio.shield(server_task)
                finally:
                    server.should_exit = True
                    await server_task


def _serve_slack(
    app: FastAPI, dependencies: ApplicationDependencies, application: Application, settings: Settings
) -> AbstractAsyncContextManager[None]:
    if settings.slack is None:
        return nullcontext()
    from ruleout_gateway.transports.slack.app import serve_slack  # noqa: PLC0415  (imports the optional Slack SDK)

    threads = SlackThreadStore(dependencies.document_store, dependencies.clock)
    return serve_slack(app, application, threads, dependencies.clock, settings)


def _build_uvicorn_config(app: FastAPI, api_settings: ApiSettings) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_GRACE_SECONDS,
        ssl_certfile=api_settings.tls.certificate if api_settings.tls else None,
        ssl_keyfile=api_settings.tls.key if api_settings.tls else None,
    )
    try:
        config.load()
    except OSError as error:
        raise InputError(f"api.tls: not a PEM certificate and its key ({error.strerror})") from error
    return config


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    # Connections inherit TCP_NODELAY. Without it, every response on a keep-alive connection is delayed by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _log_startup(settings: Settings, listener: socket.socket) -> None:
    host, port, *_ = listener.getsockname()
    log.info("The API is at %s://%s:%d", "https" if settings.api.tls else "http", host, port)
    if not settings.api_token and (settings.data / TOKEN_FILE_NAME).exists():
        log.info("The admin token is in %s", settings.data / TOKEN_FILE_NAME)
    if not (settings.api.tls or ip_address(host).is_loopback):
        log.warning("Tokens are sent unencrypted; set api.tls or use a proxy that terminates TLS")

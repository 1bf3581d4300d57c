"""Serves the investigation service, with health checks and reflection."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from ruleout.config.gateway import ApiSettings
from ruleout.errors import InputError
from ruleout.rpc import learning_pb2
from ruleout.rpc.investigations_pb2 import DESCRIPTOR
from ruleout.rpc.investigations_pb2_grpc import add_InvestigationServiceServicer_to_server
from ruleout.rpc.learning_pb2_grpc import add_LearningServiceServicer_to_server
from ruleout_gateway.application.dependencies import ApplicationDependencies
from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.transports.grpc.investigation_service import Context, InvestigationService, authenticate_call
from ruleout_gateway.transports.grpc.learning_service import LearningService

DEFAULT_PORT = 7411
INVESTIGATION_SERVICE_NAME = DESCRIPTOR.services_by_name["InvestigationService"].full_name
LEARNING_SERVICE_NAME = learning_pb2.DESCRIPTOR.services_by_name["LearningService"].full_name
HEALTH_SERVICE_NAME = health_pb2.DESCRIPTOR.services_by_name["Health"].full_name
HEALTH_POLL_INTERVAL_SECONDS = 1.0

log = logging.getLogger(__name__)


class _HealthService(health_pb2_grpc.HealthServicer):
    """The gRPC health service. Like `/readyz`, it requires no token."""

    def __init__(self, dependencies: ApplicationDependencies) -> None:
        self._is_ready, self.shutdown_event = dependencies.is_ready, asyncio.Event()
        self._readiness_check: asyncio.Future[bool] | None = None

    async def Check(self, request: health_pb2.HealthCheckRequest, context: Context) -> health_pb2.HealthCheckResponse:
        if (status := await self._get_status(request.service)) == "SERVICE_UNKNOWN":
            await context.abort(grpc.StatusCode.NOT_FOUND, "there is no such service")
        return health_pb2.HealthCheckResponse(status=status)

    async def Watch(
        self, request: health_pb2.HealthCheckRequest, context: Context
    ) -> AsyncIterator[health_pb2.HealthCheckResponse]:
        """Yield the current status, and then each change."""
        last_status = None
        while True:
            is_closing = self.shutdown_event.is_set()
            if (status := await self._get_status(request.service)) != last_status:
                yield health_pb2.HealthCheckResponse(status=(last_status := status))
            if is_closing:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self.shutdown_event.wait(), HEALTH_POLL_INTERVAL_SECONDS)

    async def _get_status(self, service: str) -> str:
        if service not in ("", INVESTIGATION_SERVICE_NAME, LEARNING_SERVICE_NAME):
            return "SERVICE_UNKNOWN"
        if self.shutdown_event.is_set():
            return "NOT_SERVING"
        # Callers are unauthenticated, so concurrent calls share one readiness check of the bus and the store.
        if self._readiness_check is None or self._readiness_check.done():
            self._readiness_check = asyncio.ensure_future(self._is_ready())
        return "SERVING" if await asyncio.shield(self._readiness_check) else "NOT_SERVING"


class _ReflectionService(reflection.aio.ReflectionServicer):
    def __init__(self, access_controller: AccessController) -> None:
        super().__init__(
            (INVESTIGATION_SERVICE_NAME, LEARNING_SERVICE_NAME, HEALTH_SERVICE_NAME, reflection.SERVICE_NAME)
        )
        self._access_controller = access_controller

    # The stubs describe this generator as a coroutine.
    async def ServerReflectionInfo(self, requests: Any, context: Context) -> AsyncIterator[Any]:  # type: ignore[override]
        async with authenticate_call(self._access_controller, context):
            async for response in super().ServerReflectionInfo(requests, context):  # type: ignore[attr-defined]
                yield response


@asynccontextmanager
async def serve_grpc(
    application: Application, dependencies: ApplicationDependencies, api_settings: ApiSettings, grace_seconds: float
) -> AsyncIterator[None]:
    # By default gRPC shares a port that is in use, and would take calls that are meant for another server.
    server = grpc.aio.server(
        options=[("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", api_settings.body_bytes)]
    )
    add_InvestigationServiceServicer_to_server(InvestigationService(application), server)
    add_LearningServiceServicer_to_server(LearningService(application), server)
    health = _HealthService(dependencies)
    health_pb2_grpc.add_HealthServicer_to_server(health, server)
    reflection_pb2_grpc.add_ServerReflectionServicer_to_server(
        _ReflectionService(application.access_controller), server
    )  # type: ignore[no-untyped-call]
    if api_settings.grpc_port != 0 and _bind_port(server, api_settings):
        await server.start()
    try:
        yield
    finally:
        health.shutdown_event.set()
        await server.stop(grace_seconds)


def _bind_port(server: grpc.aio.Server, api_settings: ApiSettings) -> bool:
    host = f"[{api_settings.host}]" if ":" in api_settings.host else api_settings.host
    address = f"{host}:{api_settings.grpc_port or DEFAULT_PORT}"
    try:
        if api_settings.tls:
            key_pair = api_settings.tls.key.read_bytes(), api_settings.tls.certificate.read_bytes()
            server.add_secure_port(address, grpc.ssl_server_credentials([key_pair]))
        else:
            server.add_insecure_port(address)
    except RuntimeError as error:
        if api_settings.grpc_port:
            raise InputError(f"api.grpc_port: cannot listen on {address}") from error
        log.warning("No gRPC service, since %s is in use; set api.grpc_port", address)
        return False
    log.info("The gRPC service is at %s", address)
    return True

"""Authenticate requests before routing and before the body is read, and limit the body size.

A new route requires a token unless it is exempted here.
"""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ruleout.config.gateway import MIB, ApiSettings
from ruleout.errors import UnavailableError
from ruleout_gateway.auth.access_control import AccessController, parse_bearer_token
from ruleout_gateway.auth.errors import RequestRejectedError
from ruleout_gateway.auth.principals import Principal
from ruleout_gateway.transports.base.error_responses import WEBHOOKS_PATH_PREFIX, build_error_response
from ruleout_gateway.transports.base.page_paths import is_page_path

PROBE_PATHS = ("/healthz", "/readyz")
UPLOADS_PATH = "/v1/uploads"

_SECURITY_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


class AuthenticationMiddleware:
    def __init__(self, app: ASGIApp, access_controller: AccessController, settings: ApiSettings) -> None:
        self._app, self._access_controller, self._settings = app, access_controller, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope), scope["path"]
        max_bytes = self._settings.upload_bytes if path == UPLOADS_PATH else self._settings.body_bytes
        try:
            # Webhooks may use a signature and pages a cookie instead of a token. Their own routes check those.
            if path not in PROBE_PATHS and not path.startswith(WEBHOOKS_PATH_PREFIX) and not is_page_path(path):
                request.state.principal = await self._access_controller.authenticate_request(
                    parse_bearer_token(request.headers.get("authorization")), format_origin(request)
                )
        except (RequestRejectedError, UnavailableError) as error:
            await (await build_error_response(request, error))(scope, receive, send)
            return
        declared_bytes, received_bytes = int(request.headers.get("content-length", 0)), 0

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            _check_body_size(declared_bytes, max_bytes)
            message = await receive()
            received_bytes += len(message.get("body", b""))
            _check_body_size(received_bytes, max_bytes)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_SECURITY_HEADERS]
            await send(message)

        await self._app(scope, receive_within_limit, send_with_headers)


def format_origin(request: Request) -> str:
    return f"http {request.client.host}" if request.client else "http"


def _check_body_size(byte_count: int, max_bytes: int) -> None:
    if byte_count > max_bytes:
        # FastAPI turns any other exception from reading a body into a plain 400.
        raise HTTPException(413, f"the body is over the limit of {max_bytes / MIB:.3g} MiB")


async def _get_principal(request: Request) -> Principal:
    principal: Principal = request.state.principal
    return principal


CurrentPrincipal = Annotated[Principal, Depends(_get_principal)]

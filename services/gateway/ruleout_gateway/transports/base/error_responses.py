"""Map errors to HTTP responses."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from ruleout.errors import InputError, UnavailableError
from ruleout.model.base import FrozenModel
from ruleout_gateway.auth import errors

STATUS_BY_ERROR: dict[type[Exception], int] = {
    InputError: 400,
    RequestValidationError: 400,
    ClientDisconnect: 400,
    errors.UnauthenticatedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.WrongStateError: 409,
    errors.RateLimitedError: 429,
    UnavailableError: 503,
}
_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}
WEBHOOKS_PATH_PREFIX = "/v1/webhooks/"


class ErrorResponse(FrozenModel):
    detail: str


def register_error_handlers(app: FastAPI) -> None:
    for error_type in STATUS_BY_ERROR:
        app.add_exception_handler(error_type, build_error_response)


def get_http_status(error: Exception) -> int:
    return next(status for error_type, status in STATUS_BY_ERROR.items() if isinstance(error, error_type))


async def build_error_response(request: Request, error: Exception) -> JSONResponse:
    status = get_http_status(error)
    headers = _HEADERS_BY_STATUS.get(status)
    if status == 401 and request.url.path.startswith(WEBHOOKS_PATH_PREFIX):
        # SNS sends its password only after this challenge.
        headers = {"WWW-Authenticate": 'Basic realm="ruleout"'}
    detail = errors.format_validation_error(error.errors()) if isinstance(error, RequestValidationError) else str(error)
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)

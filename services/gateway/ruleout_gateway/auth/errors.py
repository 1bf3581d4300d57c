"""Errors that reject a request. Each transport maps them, InputError and UnavailableError to status codes."""

from collections.abc import Mapping, Sequence
from typing import Any

MAX_ERROR_LENGTH = 500


class RequestRejectedError(Exception):
    """Base class for rejections. The message is one line and safe to show to the caller."""


class UnauthenticatedError(RequestRejectedError):
    pass


class ForbiddenError(RequestRejectedError):
    pass


class NotFoundError(RequestRejectedError):
    pass


class WrongStateError(RequestRejectedError):
    pass


class RateLimitedError(RequestRejectedError):
    pass


def format_validation_error(errors: Sequence[Mapping[str, Any]]) -> str:
    """Format the first of pydantic's `errors`, without the input value, which may be a secret."""
    first_error = errors[0]
    reason = (
        "should be a JSON object"
        if first_error["type"] in ("model_type", "model_attributes_type")
        else first_error["msg"]
    )
    return f"{'.'.join(map(str, first_error['loc'])) or 'body'}: {reason}"[:MAX_ERROR_LENGTH]

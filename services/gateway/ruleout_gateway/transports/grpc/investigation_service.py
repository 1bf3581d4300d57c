"""The gRPC investigation service, and the request handling that the gRPC services share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import grpc
from google.protobuf.json_format import SerializeToJsonError
from google.protobuf.message import Message
from pydantic import ValidationError

from ruleout.errors import InputError, UnavailableError
from ruleout.model.base import FrozenModel
from ruleout.model.user_actions import UserAction
from ruleout.rpc import investigations_pb2 as pb
from ruleout.rpc.investigations_pb2_grpc import InvestigationServiceServicer
from ruleout.rpc.protobuf import to_message, to_model
from ruleout_gateway.application.schemas import NewInvestigation, ProgressEvent, SearchQuery
from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.auth import errors
from ruleout_gateway.auth.access_control import AccessController, parse_bearer_token
from ruleout_gateway.auth.principals import Principal

Context = grpc.aio.ServicerContext[Any, Any]
Request = TypeVar("Request", bound=FrozenModel)

STATUS_CODE_BY_ERROR: dict[type[Exception], grpc.StatusCode] = {
    InputError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.UnauthenticatedError: grpc.StatusCode.UNAUTHENTICATED,
    errors.ForbiddenError: grpc.StatusCode.PERMISSION_DENIED,
    errors.NotFoundError: grpc.StatusCode.NOT_FOUND,
    errors.WrongStateError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.RateLimitedError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    UnavailableError: grpc.StatusCode.UNAVAILABLE,
}


@asynccontextmanager
async def authenticate_call(access_controller: AccessController, context: Context) -> AsyncIterator[Principal]:
    """Yield the caller's principal, and abort the call with the matching status code if the request is rejected."""
    try:
        yield await access_controller.authenticate_request(
            parse_bearer_token(_get_metadata(context, "authorization")), f"grpc {context.peer()}"
        )
    except tuple(STATUS_CODE_BY_ERROR) as error:
        await context.abort(
            next(code for error_type, code in STATUS_CODE_BY_ERROR.items() if isinstance(error, error_type)), str(error)
        )


class InvestigationService(InvestigationServiceServicer):
    def __init__(self, application: Application) -> None:
        self._access_controller = application.access_controller
        self._investigations = application.investigations
        self._launcher = application.launcher
        self._steering = application.steering

    async def Create(self, request: pb.CreateRequest, context: Context) -> pb.CreateResponse:
        async with authenticate_call(self._access_controller, context) as principal:
            idempotency_key = _get_metadata(context, "idempotency-key")
            investigation = await self._launcher.create(
                principal, parse_request(request, NewInvestigation), idempotency_key
            )
            return pb.CreateResponse(investigation=to_message(investigation, pb.Investigation()))

    async def Get(self, request: pb.GetRequest, context: Context) -> pb.GetResponse:
        async with authenticate_call(self._access_controller, context) as principal:
            investigation = await self._investigations.get(principal, request.id)
            return pb.GetResponse(investigation=to_message(investigation, pb.Investigation()))

    async def List(self, request: pb.ListRequest, context: Context) -> pb.ListResponse:
        async with authenticate_call(self._access_controller, context) as principal:
            return to_message(
                await self._investigations.search(principal, parse_request(request, SearchQuery)), pb.ListResponse()
            )

    async def Watch(self, request: pb.WatchRequest, context: Context) -> AsyncIterator[pb.WatchResponse]:
        async with authenticate_call(self._access_controller, context) as principal:
            async for update in await self._investigations.watch(principal, request.id, request.after):
                if isinstance(update, ProgressEvent):
                    yield pb.WatchResponse(step=to_message(update, pb.Progress()))
                else:
                    yield pb.WatchResponse(result=to_message(update, pb.Investigation()))

    async def Cancel(self, request: pb.CancelRequest, context: Context) -> pb.CancelResponse:
        async with authenticate_call(self._access_controller, context) as principal:
            investigation = await self._investigations.cancel(principal, request.id)
            return pb.CancelResponse(investigation=to_message(investigation, pb.Investigation()))

    async def Steer(self, request: pb.SteerRequest, context: Context) -> pb.SteerResponse:
        async with authenticate_call(self._access_controller, context) as principal:
            user_action = parse_request(request, _SteerParameters).act
            idempotency_key = _get_metadata(context, "idempotency-key")
            investigation = await self._steering.submit_action(principal, request.id, user_action, idempotency_key)
            return pb.SteerResponse(investigation=to_message(investigation, pb.Investigation()))


class _SteerParameters(FrozenModel):
    act: UserAction


def _get_metadata(context: Context, name: str) -> str | None:
    return next((str(value) for key, value in context.invocation_metadata() or () if key == name), None)


def parse_request(message: Message, model_type: type[Request]) -> Request:
    try:
        return to_model(message, model_type, include_defaults=False)
    except ValidationError as error:
        raise InputError(errors.format_validation_error(error.errors())) from None
    except SerializeToJsonError as error:
        raise InputError(str(error)) from None

"""Routes for `/v1/webhooks` and `/v1/changes`."""

from base64 import b64decode
from contextlib import suppress

from fastapi import APIRouter, FastAPI, Request, Response

from ruleout.model.alert import Change
from ruleout_gateway.application.schemas import PageSize, SearchText, WebhookReceipt
from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.auth.access_control import parse_bearer_token
from ruleout_gateway.auth.pagination import DEFAULT_PAGE_SIZE, Page
from ruleout_gateway.auth.principals import Action
from ruleout_gateway.transports.base.error_responses import WEBHOOKS_PATH_PREFIX
from ruleout_gateway.transports.base.middleware import CurrentPrincipal, format_origin
from ruleout_gateway.transports.webhooks.handler import WebhookHandler


def add_webhook_routes(app: FastAPI, application: Application, handler: WebhookHandler) -> None:
    router = APIRouter(tags=["webhooks"])
    request_schema = {
        "parameters": [{"name": "source", "in": "path", "required": True, "schema": {"enum": list(handler.receivers)}}],
        "requestBody": {"required": True, "content": {"application/json": {"schema": {}}}},
    }

    @router.post(
        WEBHOOKS_PATH_PREFIX + "{source}",
        status_code=202,
        response_model=WebhookReceipt,
        openapi_extra=request_schema,
    )
    async def receive_webhook(request: Request) -> Response:
        """Receive a webhook. Responds with 202 once the alerts and changes in the body are stored durably."""
        source = request.path_params["source"]
        receipt = await handler.handle_request(
            source, _extract_secret(request), format_origin(request), request.headers, request.body
        )
        return Response(receipt.model_dump_json(), 202, media_type="application/json")

    @router.options(WEBHOOKS_PATH_PREFIX + "cloudevents", include_in_schema=False)
    async def allow_cloudevents(request: Request) -> Response:
        """Respond to the CloudEvents webhook validation handshake."""
        access_controller = application.access_controller
        principal = await access_controller.authenticate_request(_extract_secret(request), format_origin(request))
        await access_controller.require_permission(principal, Action.SEND)
        return Response(headers={"Allow": "POST", "WebHook-Allowed-Origin": "*", "WebHook-Allowed-Rate": "*"})

    @router.get("/v1/changes")
    async def list_changes(
        principal: CurrentPrincipal,
        service: SearchText | None = None,
        limit: PageSize = DEFAULT_PAGE_SIZE,
        cursor: str | None = None,
    ) -> Page[Change]:
        """List the changes received through webhooks, newest first."""
        return await application.ingestion.list_changes(principal, service, limit, cursor)

    # Alert storms hit this route. A plain Starlette route serves it; the slower FastAPI route only provides the schema.
    app.add_route(WEBHOOKS_PATH_PREFIX + "{source}", receive_webhook, ["POST"], include_in_schema=False)
    app.include_router(router)


def _extract_secret(request: Request) -> str | None:
    """Return the bearer token, or the basic authentication password for senders that support nothing else."""
    authorization = request.headers.get("authorization", "")
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(credentials).decode().partition(":")[2]
    return parse_bearer_token(authorization)

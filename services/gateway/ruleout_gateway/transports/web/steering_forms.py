"""Handlers for the forms on the list and investigation pages. Each redirects to the investigation."""

from fastapi import APIRouter, Request, Response

from ruleout_gateway.application.action_parser import USER_ACTION_ADAPTER
from ruleout_gateway.application.schemas import NewInvestigation
from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.transports.base.page_paths import HOME_PATH
from ruleout_gateway.transports.web.authentication import CurrentPageRequest
from ruleout_gateway.transports.web.responses import redirect_to


def add_steering_forms(router: APIRouter, application: Application) -> None:
    @router.post(HOME_PATH)
    async def start_investigation(page_request: CurrentPageRequest) -> Response:
        investigation = await application.launcher.create(
            page_request.principal, NewInvestigation.model_validate(page_request.form)
        )
        return redirect_to(f"{HOME_PATH}/{investigation.id}")

    @router.post("/investigations/{id}/acts")
    async def submit_action(request: Request, page_request: CurrentPageRequest, id: str) -> Response:
        idempotency_key = request.headers.get("idempotency-key")
        fields = dict(page_request.form)
        if cause := fields.pop("cause", None):
            # A radio button has one value, and a cause has two parts.
            fields["mechanism"], _, fields["component"] = cause.partition(" ")
        investigation = await application.steering.submit_action(
            page_request.principal, id, USER_ACTION_ADAPTER.validate_python(fields), idempotency_key
        )
        return redirect_to(f"{HOME_PATH}/{investigation.id}")

    @router.post("/investigations/{id}/cancel")
    async def cancel_investigation(page_request: CurrentPageRequest, id: str) -> Response:
        return redirect_to(f"{HOME_PATH}/{(await application.investigations.cancel(page_request.principal, id)).id}")

    @router.post("/investigations/{id}/retry")
    async def retry_investigation(page_request: CurrentPageRequest, id: str) -> Response:
        return redirect_to(f"{HOME_PATH}/{(await application.launcher.retry(page_request.principal, id)).id}")

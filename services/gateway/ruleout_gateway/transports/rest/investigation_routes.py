"""Routes for `/v1/investigations` and `/v1/uploads`."""

from collections.abc import AsyncIterable, AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Header, Query, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import ValidationError
from starlette.datastructures import UploadFile

from ruleout.errors import InputError
from ruleout.model.incident_alerts import MemberAlertDetails
from ruleout.model.summary import InvestigationSummary
from ruleout.model.user_actions import UserAction
from ruleout_gateway.application.reporting import ReportFormat, render_report
from ruleout_gateway.application.schemas import (
    MAX_VERSION,
    IncidentOverrides,
    Investigation,
    NewInvestigation,
    PageSize,
    ProgressEvent,
    SearchQuery,
)
from ruleout_gateway.application.uploads import UploadedFile
from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.auth.errors import format_validation_error
from ruleout_gateway.auth.pagination import DEFAULT_PAGE_SIZE, Page
from ruleout_gateway.auth.principals import Action
from ruleout_gateway.formats import limits
from ruleout_gateway.transports.base.middleware import UPLOADS_PATH, CurrentPrincipal

Updates = AsyncIterator[ProgressEvent | Investigation]
Revision = Annotated[int | None, Query(ge=1, le=MAX_VERSION, description="By default, the latest.")]

_HTML_RESPONSE: dict[int | str, dict[str, Any]] = {200: {"content": {"text/html": {"schema": {"type": "string"}}}}}


class MarkdownResponse(Response):
    media_type = "text/markdown"


def create_investigation_router(application: Application) -> APIRouter:
    router = APIRouter(tags=["investigations"])
    investigations, launcher = application.investigations, application.launcher

    def set_location_header(investigation: Investigation, response: Response) -> Investigation:
        response.headers["Location"] = f"/v1/investigations/{investigation.id}"
        return investigation

    @router.post("/v1/investigations", status_code=202)
    async def create_investigation(
        principal: CurrentPrincipal,
        request: NewInvestigation,
        response: Response,
        idempotency_key: Annotated[str, Header(description="A repeat with the same key starts nothing.")] = "",
    ) -> Investigation:
        """Investigate an incident that is described in words, through the configured sources."""
        return set_location_header(await launcher.create(principal, request, idempotency_key), response)

    @router.post(UPLOADS_PATH, status_code=202, openapi_extra=_build_upload_schema())
    async def upload_incident(principal: CurrentPrincipal, request: Request, response: Response) -> Investigation:
        """Investigate an incident directory. Each file's name is its path in the directory."""
        await application.access_controller.require_permission(principal, Action.CREATE)
        async with request.form(max_files=limits.MAX_FILE_COUNT) as form:
            parts = form.multi_items()
            files = [UploadedFile(part.filename or "", part.file) for _, part in parts if isinstance(part, UploadFile)]
            if not files:
                raise InputError("send the incident's files as multipart/form-data")
            try:
                overrides = IncidentOverrides.model_validate(
                    {name: part for name, part in parts if isinstance(part, str) and part}
                )
            except ValidationError as error:
                raise InputError(format_validation_error(error.errors())) from None
            return set_location_header(await launcher.create_from_upload(principal, files, overrides), response)

    @router.get("/v1/investigations")
    async def list_investigations(
        principal: CurrentPrincipal, search: Annotated[SearchQuery, Query()]
    ) -> Page[InvestigationSummary]:
        """List investigations, newest first."""
        return await investigations.search(principal, search)

    @router.get("/v1/investigations/{id}")
    async def get_investigation(principal: CurrentPrincipal, id: str, revision: Revision = None) -> Investigation:
        return await investigations.get(principal, id, revision)

    @router.get("/v1/investigations/{id}/alerts")
    async def list_alerts(
        principal: CurrentPrincipal, id: str, limit: PageSize = DEFAULT_PAGE_SIZE, cursor: str | None = None
    ) -> Page[MemberAlertDetails]:
        """List the incident's alerts with their descriptions and labels, oldest first."""
        return await investigations.list_alerts(principal, id, limit, cursor)

    @router.get("/v1/investigations/{id}/report", response_class=MarkdownResponse, responses=_HTML_RESPONSE)
    async def get_report(
        principal: CurrentPrincipal, id: str, format: ReportFormat = "markdown", revision: Revision = None
    ) -> Response:
        """Render a report. `html` is the page as a single file, and `postmortem` is a draft in Markdown."""
        report = await render_report(application, principal, id, format, revision)
        return HTMLResponse(report) if format == "html" else MarkdownResponse(report)

    @router.post("/v1/investigations/{id}/cancel")
    async def cancel_investigation(principal: CurrentPrincipal, id: str) -> Investigation:
        return await investigations.cancel(principal, id)

    @router.post("/v1/investigations/{id}/acts", name="steer_investigation")
    async def submit_action(
        principal: CurrentPrincipal,
        id: str,
        act: Annotated[UserAction, Body()],
        idempotency_key: Annotated[str, Header(description="A repeat with the same key does nothing more.")] = "",
    ) -> Investigation:
        """Submit a user action. Responds once it is in the event log; work that it starts may still be running."""
        return await application.steering.submit_action(principal, id, act, idempotency_key)

    @router.post("/v1/investigations/{id}/retry", status_code=202)
    async def retry_investigation(principal: CurrentPrincipal, id: str, response: Response) -> Investigation:
        """Start a new investigation of the same incident."""
        return set_location_header(await launcher.retry(principal, id), response)

    async def open_update_stream(
        principal: CurrentPrincipal, id: str, last_event_id: Annotated[int, Header(ge=0, le=MAX_VERSION)] = 0
    ) -> Updates:
        """Open the stream in a dependency, so that errors are raised before the response starts."""
        return await investigations.watch(principal, id, last_event_id)

    @router.get("/v1/investigations/{id}/events", response_class=EventSourceResponse)
    async def watch_investigation(
        stream: Annotated[Updates, Depends(open_update_stream)],
    ) -> AsyncIterable[ServerSentEvent]:
        """Stream a `step` event for every entry of the event log, and then one `result` event."""
        async for update in stream:
            if isinstance(update, ProgressEvent):
                yield ServerSentEvent(event="step", id=str(update.version), raw_data=update.model_dump_json())
            else:
                yield ServerSentEvent(event="result", raw_data=update.model_dump_json())

    return router


def _build_upload_schema() -> dict[str, Any]:
    """Return the OpenAPI request body of the upload route.

    The route parses its own form, because FastAPI accepts at most 1,000 files and parses them before the role is
    checked.
    """
    schema = IncidentOverrides.model_json_schema(ref_template="#/components/schemas/{model}")
    schema.pop("$defs", None)
    schema["properties"]["files"] = {"type": "array", "items": {"type": "string", "format": "binary"}, "minItems": 1}
    content = {"multipart/form-data": {"schema": schema | {"required": ["files"]}}}
    return {"requestBody": {"required": True, "content": content}}

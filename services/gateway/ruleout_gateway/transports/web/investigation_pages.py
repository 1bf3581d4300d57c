"""The investigation list, the investigation page and its live update stream."""

from collections.abc import AsyncIterator
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import format_sse_event

from ruleout_gateway.application.questions import Question
from ruleout_gateway.application.reporting import ReportFormat, render_report
from ruleout_gateway.application.schemas import MAX_VERSION, ProgressEvent, SearchQuery
from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.auth.errors import RequestRejectedError
from ruleout_gateway.auth.pagination import DEFAULT_PAGE_SIZE
from ruleout_gateway.auth.principals import Action
from ruleout_gateway.reports.html.progress_view import ProgressView
from ruleout_gateway.reports.html.templating import render_template
from ruleout_gateway.transports.base.page_paths import HOME_PATH
from ruleout_gateway.transports.web.authentication import CurrentPageRequest, PageRequest, SessionAuthenticator
from ruleout_gateway.transports.web.responses import render_page

FILE_SUFFIX_BY_FORMAT = {"html": ".html", "markdown": ".md", "postmortem": "-postmortem.md"}


def add_investigation_pages(router: APIRouter, application: Application, authenticator: SessionAuthenticator) -> None:
    investigations = application.investigations

    async def load_view(page_request: PageRequest, investigation_id: str) -> tuple[int, dict[str, object]]:
        """Return the log version and the template variables.

        The log is read before the result, so that the version never includes an entry that the result does not reflect.
        """
        entries = await investigations.list_log_entries(page_request.principal, investigation_id)
        result = await investigations.get(page_request.principal, investigation_id)
        feedback = (
            (await application.learning.list_feedback(page_request.principal, investigation_id)).items
            if entries
            else ()
        )
        return len(entries), {"result": result, "progress": ProgressView(entries, result), "feedback": feedback}

    @router.get(HOME_PATH)
    async def show_list_page(request: Request, page_request: CurrentPageRequest) -> Response:
        parameters = {name: value.strip() for name, value in request.query_params.items() if value.strip()}
        search = SearchQuery.model_validate(parameters)
        summaries = await investigations.search(page_request.principal, search)
        next_page_query = summaries.next and urlencode(parameters | {"cursor": summaries.next})
        return render_page(
            request, "list.html", search=search, investigations=summaries.items, next_page_query=next_page_query
        )

    @router.get("/investigations/{id}")
    async def show_investigation_page(
        request: Request,
        page_request: CurrentPageRequest,
        id: str,
        revision: Annotated[int | None, Query(ge=1, le=MAX_VERSION)] = None,
    ) -> Response:
        if revision is not None:
            result = await investigations.get(page_request.principal, id, revision)
            if result.revisions and revision != result.revisions[-1].revision:
                return render_page(request, "revision.html", result=result, progress=None, feedback=())
        return render_page(request, "investigation.html", 200, **(await load_view(page_request, id))[1])

    @router.get("/investigations/{id}/alerts")
    async def show_alerts_page(
        request: Request, page_request: CurrentPageRequest, id: str, cursor: str | None = None
    ) -> Response:
        result = await investigations.load_result(page_request.principal, Action.READ, id)
        alerts = await investigations.list_alerts(page_request.principal, id, DEFAULT_PAGE_SIZE, cursor)
        return render_page(request, "alerts.html", result=result, alerts=alerts)

    @router.get("/investigations/{id}/live")
    async def stream_view(
        request: Request,
        page_request: CurrentPageRequest,
        id: str,
        after: Annotated[int, Query(ge=0, le=MAX_VERSION)] = 0,
    ) -> Response:
        """Stream `view` events and a final `rest` event. Each view is complete, so a browser needs only the newest."""
        updates = await investigations.watch(page_request.principal, id, after)

        async def generate_events(shown_version: int) -> AsyncIterator[bytes]:
            yield format_sse_event(comment="watching")
            try:
                async for update in updates:
                    if isinstance(update, ProgressEvent) and update.version > shown_version:
                        # A stream can outlast the session or the token that opened it.
                        current_request = await authenticator.authenticate_request(request)
                        shown_version, values = await load_view(current_request, id)
                        yield format_sse_event(
                            event="view",
                            data_str=render_template("live_view.html", page_request=current_request, **values),
                        )
            except RequestRejectedError:
                return
            yield format_sse_event(event="rest", data_str="settled")

        return StreamingResponse(
            generate_events(after), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"}
        )

    @router.post("/investigations/{id}/questions")
    async def submit_question(request: Request, page_request: CurrentPageRequest, id: str) -> Response:
        reply = await application.questions.respond_to_question(
            page_request.principal, id, Question.model_validate(page_request.form).question
        )
        return render_page(request, "investigation.html", 200, reply=reply, **(await load_view(page_request, id))[1])

    @router.get("/investigations/{id}/download/{form}")
    async def download_report(page_request: CurrentPageRequest, id: str, form: ReportFormat) -> Response:
        report = await render_report(application, page_request.principal, id, form)
        headers = {"Content-Disposition": f'attachment; filename="ruleout-{id}{FILE_SUFFIX_BY_FORMAT[form]}"'}
        return Response(report, media_type="text/html" if form == "html" else "text/markdown", headers=headers)

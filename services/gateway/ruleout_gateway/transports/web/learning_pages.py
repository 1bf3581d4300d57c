"""The feedback form and the pages for lessons and accuracy statistics."""

from collections.abc import Mapping

from fastapi import APIRouter, Request, Response

from ruleout.model.feedback import NewFeedback, RatingAspect
from ruleout_gateway.application.learning import LearningUseCases
from ruleout_gateway.transports.base.page_paths import HOME_PATH
from ruleout_gateway.transports.web.authentication import CurrentPageRequest
from ruleout_gateway.transports.web.responses import redirect_to, render_page

LESSONS_PATH = "/lessons"
MAX_PATTERN_COUNT = 10


def add_learning_pages(router: APIRouter, learning: LearningUseCases) -> None:
    @router.post("/investigations/{id}/feedback")
    async def submit_feedback(page_request: CurrentPageRequest, id: str) -> Response:
        await learning.submit_feedback(page_request.principal, id, _parse_feedback_form(page_request.form))
        return redirect_to(f"{HOME_PATH}/{id}")

    @router.get(LESSONS_PATH)
    async def show_lessons_page(
        request: Request, page_request: CurrentPageRequest, cursor: str | None = None
    ) -> Response:
        lessons = await learning.list_lessons(page_request.principal, cursor=cursor)
        patterns = () if cursor else (await learning.list_patterns(page_request.principal, MAX_PATTERN_COUNT)).items
        return render_page(
            request, "lessons.html", lessons=lessons, patterns=[pattern for pattern in patterns if pattern.count > 1]
        )

    @router.post("/lessons/{id}")
    async def correct_lesson(page_request: CurrentPageRequest, id: str) -> Response:
        await learning.correct_lesson(page_request.principal, id, _parse_feedback_form(page_request.form))
        return redirect_to(LESSONS_PATH)

    @router.post("/lessons/{id}/delete")
    async def delete_lesson(page_request: CurrentPageRequest, id: str) -> Response:
        await learning.delete_lesson(page_request.principal, id)
        return redirect_to(LESSONS_PATH)

    @router.get("/track-record")
    async def show_track_record_page(request: Request, page_request: CurrentPageRequest) -> Response:
        return render_page(request, "track_record.html", report=await learning.get_track_record(page_request.principal))


def _parse_feedback_form(form: Mapping[str, str]) -> NewFeedback:
    """Parse the flat `form`, which has one field per rating and one line per missed clue."""
    fields: dict[str, object] = dict(form)
    ratings = {aspect: fields.pop(aspect) for aspect in RatingAspect if aspect in fields}
    clues = [line for line in form.get("missed_clues", "").splitlines() if line.strip()]
    return NewFeedback.model_validate(fields | {"ratings": ratings, "missed_clues": clues})

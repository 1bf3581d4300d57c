"""Routes for feedback, `/v1/lessons`, `/v1/patterns` and `/v1/stats`."""

from fastapi import APIRouter

from ruleout.model.accuracy import AccuracyReport
from ruleout.model.feedback import Feedback, NewFeedback
from ruleout.model.lesson import FeedbackReceipt, IncidentPattern, Lesson
from ruleout_gateway.application.learning import LearningUseCases
from ruleout_gateway.application.schemas import PageSize
from ruleout_gateway.auth.pagination import DEFAULT_PAGE_SIZE, Page
from ruleout_gateway.transports.base.middleware import CurrentPrincipal


def create_learning_router(learning: LearningUseCases) -> APIRouter:
    router = APIRouter(tags=["learning"])

    @router.post("/v1/investigations/{id}/feedback", name="give_feedback")
    async def submit_feedback(principal: CurrentPrincipal, id: str, feedback: NewFeedback) -> FeedbackReceipt:
        return await learning.submit_feedback(principal, id, feedback)

    @router.get("/v1/investigations/{id}/feedback")
    async def list_feedback(principal: CurrentPrincipal, id: str) -> Page[Feedback]:
        """List an investigation's feedback, oldest first."""
        return await learning.list_feedback(principal, id)

    @router.get("/v1/lessons")
    async def list_lessons(
        principal: CurrentPrincipal, limit: PageSize = DEFAULT_PAGE_SIZE, cursor: str | None = None
    ) -> Page[Lesson]:
        """List lessons, newest first."""
        return await learning.list_lessons(principal, limit, cursor)

    @router.get("/v1/lessons/{id}")
    async def get_lesson(principal: CurrentPrincipal, id: str) -> Lesson:
        return await learning.get_lesson(principal, id)

    @router.patch("/v1/lessons/{id}")
    async def correct_lesson(principal: CurrentPrincipal, id: str, feedback: NewFeedback) -> FeedbackReceipt:
        """Correct a lesson. Unlike feedback, this also works after the investigation has been deleted."""
        return await learning.correct_lesson(principal, id, feedback)

    @router.delete("/v1/lessons/{id}", status_code=204)
    async def delete_lesson(principal: CurrentPrincipal, id: str) -> None:
        await learning.delete_lesson(principal, id)

    @router.get("/v1/patterns")
    async def list_patterns(principal: CurrentPrincipal, limit: PageSize = DEFAULT_PAGE_SIZE) -> Page[IncidentPattern]:
        """List incidents grouped by cause, most frequent first."""
        return await learning.list_patterns(principal, limit)

    @router.get("/v1/stats")
    async def get_track_record(principal: CurrentPrincipal) -> AccuracyReport:
        return await learning.get_track_record(principal)

    return router

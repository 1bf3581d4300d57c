"""The route for `/v1/investigations/{id}/questions`."""

from fastapi import APIRouter

from ruleout.model.consultation import QuestionAnswer
from ruleout_gateway.application.questions import Question, QuestionUseCases
from ruleout_gateway.transports.base.middleware import CurrentPrincipal


def create_question_router(questions: QuestionUseCases) -> APIRouter:
    router = APIRouter(tags=["investigations"])

    @router.post("/v1/investigations/{id}/questions", name="ask_question")
    async def submit_question(principal: CurrentPrincipal, id: str, request: Question) -> QuestionAnswer:
        """Ask about the verdict. The answer includes its supporting evidence."""
        return await questions.respond_to_question(principal, id, request.question)

    return router

"""Follow-up questions about a verdict."""

from pydantic import Field

from ruleout.model.base import FrozenModel
from ruleout.model.consultation import QuestionAnswer
from ruleout_gateway.application.answering import MAX_QUESTION_LENGTH, ModelAnswerer, generate_answer
from ruleout_gateway.application.investigations import InvestigationUseCases
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.auth.principals import Action, Principal


class Question(FrozenModel, extra="forbid"):
    question: str = Field(min_length=1, max_length=MAX_QUESTION_LENGTH)


class QuestionUseCases:
    def __init__(
        self,
        access_controller: AccessController,
        investigations: InvestigationUseCases,
        model_answerer: ModelAnswerer | None,
    ) -> None:
        self._access_controller = access_controller
        self._investigations = investigations
        self._model_answerer = model_answerer

    async def respond_to_question(self, principal: Principal, investigation_id: str, question: str) -> QuestionAnswer:
        """Return an answer to `question`, with or without a model.

        Viewers may not ask, because a model call costs money.
        """
        await self._access_controller.require_permission(principal, Action.ASK, investigation_id)
        result = await self._investigations.get(principal, investigation_id)
        await self._access_controller.record_action(principal, Action.ASK, investigation_id, question)
        return await generate_answer(result, question, self._model_answerer)

"""Use cases for submitting feedback and reading lessons, patterns and accuracy statistics."""

import logging

from ruleout.errors import UnavailableError
from ruleout.messages import FeedbackGiven, LessonForgotten, Message
from ruleout.model.accuracy import AccuracyReport
from ruleout.model.feedback import Feedback, NewFeedback
from ruleout.model.lesson import FeedbackReceipt, IncidentPattern, Lesson
from ruleout.model.verdict import Result
from ruleout.ports.bus import Bus
from ruleout.ports.event_store import EventStore
from ruleout.ports.learning import FeedbackRepository
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.auth.errors import NotFoundError, WrongStateError
from ruleout_gateway.auth.pagination import DEFAULT_PAGE_SIZE, Page, decode_cursor, encode_next_cursor
from ruleout_gateway.auth.principals import Action, Principal

log = logging.getLogger(__name__)


class LearningUseCases:
    def __init__(
        self, store: EventStore, feedback_repository: FeedbackRepository, access_controller: AccessController, bus: Bus
    ) -> None:
        self._store = store
        self._feedback_repository = feedback_repository
        self._access_controller = access_controller
        self._bus = bus

    async def submit_feedback(
        self, principal: Principal, investigation_id: str, new_feedback: NewFeedback
    ) -> FeedbackReceipt:
        """Store `new_feedback` durably and return its receipt.

        Identical consecutive feedback from one principal counts once.
        """
        result = await self._load_result(principal, Action.GIVE_FEEDBACK, investigation_id)
        if new_feedback.judgement and not new_feedback.component:
            if not result.status.is_final and not result.hypotheses:
                raise WrongStateError("there is no verdict to judge yet")
            if new_feedback.revision not in (None, result.revision):
                raise WrongStateError(f"the verdict has changed; read revision {result.revision} and judge that")
        await self._access_controller.record_action(
            principal, Action.GIVE_FEEDBACK, investigation_id, new_feedback.component or new_feedback.judgement
        )
        receipt = await self._feedback_repository.record_feedback(result, new_feedback, principal.name)
        await self._publish_event(FeedbackGiven(investigation=investigation_id, feedback=receipt.feedback))
        return receipt

    async def list_feedback(self, principal: Principal, investigation_id: str) -> Page[Feedback]:
        """Return the feedback on `investigation_id`, oldest first."""
        await self._load_result(principal, Action.READ, investigation_id)
        return Page(items=await self._feedback_repository.list_feedback(investigation_id))

    async def list_lessons(
        self, principal: Principal, limit: int = DEFAULT_PAGE_SIZE, cursor: str | None = None
    ) -> Page[Lesson]:
        await self._access_controller.require_permission(principal, Action.READ)
        lessons = await self._feedback_repository.list_lessons(principal.services, limit + 1, decode_cursor(cursor))
        return Page(
            items=tuple(lessons[:limit]), next=encode_next_cursor(lessons, limit, lambda lesson: (lesson.at, lesson.id))
        )

    async def get_lesson(self, principal: Principal, lesson_id: str) -> Lesson:
        return await self._load_lesson(principal, Action.READ, lesson_id)

    async def correct_lesson(self, principal: Principal, lesson_id: str, new_feedback: NewFeedback) -> FeedbackReceipt:
        lesson = await self._load_lesson(principal, Action.CORRECT_LESSON, lesson_id)
        await self._access_controller.record_action(
            principal, Action.CORRECT_LESSON, lesson_id, new_feedback.component or new_feedback.judgement
        )
        receipt = await self._feedback_repository.correct_lesson(lesson, new_feedback, principal.name)
        await self._publish_event(FeedbackGiven(investigation=lesson_id, feedback=receipt.feedback))
        return receipt

    async def delete_lesson(self, principal: Principal, lesson_id: str) -> None:
        await self._load_lesson(principal, Action.DELETE_LESSON, lesson_id)
        await self._access_controller.record_action(principal, Action.DELETE_LESSON, lesson_id)
        await self._feedback_repository.delete_lesson(lesson_id)
        await self._publish_event(LessonForgotten(investigation=lesson_id))

    async def list_patterns(self, principal: Principal, limit: int = DEFAULT_PAGE_SIZE) -> Page[IncidentPattern]:
        """Return up to `limit` patterns, most frequent first."""
        await self._access_controller.require_permission(principal, Action.READ)
        return Page(items=tuple((await self._feedback_repository.list_patterns(principal.services))[:limit]))

    async def get_track_record(self, principal: Principal) -> AccuracyReport:
        await self._access_controller.require_permission(principal, Action.READ)
        return await self._feedback_repository.get_accuracy_report(principal.services)

    async def _load_result(self, principal: Principal, action: Action, investigation_id: str) -> Result:
        await self._access_controller.require_permission(principal, action, investigation_id)
        result = await self._store.get_result(investigation_id)
        if result is None or not principal.can_access_service(result.incident.service):
            raise NotFoundError("there is no such investigation")
        return result

    async def _load_lesson(self, principal: Principal, action: Action, lesson_id: str) -> Lesson:
        await self._access_controller.require_permission(principal, action, lesson_id)
        lesson = await self._feedback_repository.get_lesson(lesson_id)
        if lesson is None or not principal.can_access_service(lesson.service):
            raise NotFoundError("there is no such lesson")
        return lesson

    async def _publish_event(self, event: Message) -> None:
        """Publish `event`, and only log a bus outage: the change is stored, and the learning role polls for it."""
        try:
            await self._bus.publish(event)
        except UnavailableError as error:
            log.warning("%s was stored but could not be published: %s", event.type, error)

"""Ports of the learning service. Feedback goes to the store, so it is accepted while the role is down."""

from collections.abc import Collection
from datetime import datetime
from typing import Protocol

from ruleout.model.accuracy import AccuracyReport
from ruleout.model.context import IncidentContext
from ruleout.model.feedback import Feedback, NewFeedback
from ruleout.model.hypothesis import Cause
from ruleout.model.incident import Incident, Scope
from ruleout.model.lesson import FeedbackReceipt, IncidentPattern, Lesson, Signature
from ruleout.model.passage import Passage
from ruleout.model.verdict import Result


class FeedbackRepository(Protocol):
    """Stores feedback and lessons. `services` filters incidents by alerting service; empty means all."""

    async def record_feedback(self, result: Result, new_feedback: NewFeedback, author: str) -> FeedbackReceipt: ...

    async def list_feedback(self, investigation: str) -> tuple[Feedback, ...]:
        """Return the feedback on `investigation`, oldest first."""

    async def get_lesson(self, investigation: str) -> Lesson | None: ...

    async def correct_lesson(self, lesson: Lesson, new_feedback: NewFeedback, author: str) -> FeedbackReceipt:
        """Apply `new_feedback` to `lesson`, even if its investigation has been deleted."""

    async def delete_lesson(self, investigation: str) -> None:
        """Delete the lesson of `investigation` and the feedback that it was derived from."""

    async def list_lessons(
        self, services: Collection[str], limit: int, before: tuple[datetime, str] | None = None
    ) -> list[Lesson]:
        """Return lessons, newest first. `before` is the `(at, id)` of the previous page's last lesson."""

    async def list_patterns(self, services: Collection[str]) -> list[IncidentPattern]:
        """Return the recurring causes, most frequent first."""

    async def get_accuracy_report(self, services: Collection[str]) -> AccuracyReport: ...


class KnowledgeSearch(Protocol):
    """Searches lessons and runbooks. Any call may raise UnavailableError."""

    async def find_similar_incidents(self, investigation: str, scope: Scope, signature: Signature) -> IncidentContext:
        """Return the earlier incidents that resemble `signature`, and the causes that they suggest."""

    async def search_runbooks(
        self, incident: Incident, cause: Cause | None, components: Collection[str] = ()
    ) -> tuple[Passage, ...]:
        """Return the runbook steps that match `cause`, or the alert if `cause` is None, best first.

        A runbook that is named after another of the `components` does not match.
        """

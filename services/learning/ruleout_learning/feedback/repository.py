"""Store feedback, and the lessons derived from it."""

from collections.abc import Callable, Collection
from datetime import datetime
from difflib import get_close_matches

from ruleout.clock import Clock
from ruleout.errors import InputError
from ruleout.model.accuracy import AccuracyReport, AccuracyStats
from ruleout.model.base import FrozenModel
from ruleout.model.feedback import Feedback, Judgement, NewFeedback
from ruleout.model.hypothesis import Candidate
from ruleout.model.label import Label
from ruleout.model.lesson import FalseAlarm, FeedbackReceipt, IncidentPattern, Lesson
from ruleout.model.verdict import Result
from ruleout.ports.document_store import DocumentStore
from ruleout.ports.event_store import EventStore
from ruleout_learning.feedback.accuracy import compute_accuracy_statistics, compute_overall_accuracy
from ruleout_learning.feedback.extraction import build_feedback_record, get_latest_candidates
from ruleout_learning.feedback.patterns import build_patterns
from ruleout_learning.feedback.record import FeedbackRecord
from ruleout_learning.storage.versioned_collection import (
    EMBEDDINGS_COLLECTION,
    FALSE_ALARMS_COLLECTION,
    LESSONS_COLLECTION,
    CollectionReplica,
    VersionedCollection,
)


class CandidateSnapshot(FrozenModel):
    """Stored separately from the FeedbackRecord, since candidates are large and only calibration reads them."""

    candidates: tuple[Candidate, ...]


class StoredFeedbackRepository:
    def __init__(self, store: EventStore, records: DocumentStore, clock: Clock) -> None:
        self._store, self._records, self._clock = store, records, clock
        self._feedback_records = VersionedCollection(records, clock, "reviews", FeedbackRecord)
        self._candidate_snapshots = VersionedCollection(records, clock, "rivals", CandidateSnapshot)
        self._lessons = VersionedCollection(records, clock, LESSONS_COLLECTION, Lesson)
        self._false_alarms = VersionedCollection(records, clock, FALSE_ALARMS_COLLECTION, FalseAlarm)
        self._feedback_replica, self._lesson_replica = (
            CollectionReplica(self._feedback_records),
            CollectionReplica(self._lessons),
        )

    async def record_feedback(self, result: Result, new_feedback: NewFeedback, author: str) -> FeedbackReceipt:
        events = [entry.event for entry in await self._store.list_entries(result.id)]
        initial_record = build_feedback_record(result, events)

        def add_feedback(stored_record: FeedbackRecord | None) -> FeedbackRecord:
            # The verdict may have been revised since the last feedback. Only a new judgement refers to the new verdict.
            if stored_record and stored_record.decision and not (new_feedback.judgement or new_feedback.component):
                return stored_record.add_feedback(new_feedback, author, self._clock())
            record = (
                initial_record.model_copy(update={"feedback": stored_record.feedback})
                if stored_record
                else initial_record
            )
            return record.add_feedback(new_feedback, author, self._clock())

        receipt = await self._update_record(result.id, add_feedback)
        await self._candidate_snapshots.put(result.id, CandidateSnapshot(candidates=get_latest_candidates(events)))
        return receipt

    async def correct_lesson(self, lesson: Lesson, new_feedback: NewFeedback, author: str) -> FeedbackReceipt:
        def add_feedback(stored_record: FeedbackRecord | None) -> FeedbackRecord:
            if stored_record is None:
                raise InputError("the lesson has just been deleted")
            return stored_record.add_feedback(new_feedback, author, self._clock())

        return await self._update_record(lesson.id, add_feedback)

    async def delete_lesson(self, investigation: str) -> None:
        await self._feedback_records.put(investigation, None)
        await self._candidate_snapshots.put(investigation, None)
        await self._derive_lesson(investigation, None)

    async def list_feedback(self, investigation: str) -> tuple[Feedback, ...]:
        record = await self._feedback_records.get(investigation)
        return record.feedback if record else ()

    async def get_lesson(self, investigation: str) -> Lesson | None:
        return await self._lessons.get(investigation)

    async def list_lessons(
        self, services: Collection[str], limit: int, before: tuple[datetime, str] | None = None
    ) -> list[Lesson]:
        lessons = (
            lesson
            for lesson in await self._filter_lessons(services)
            if before is None or (lesson.at, lesson.id) < before
        )
        return sorted(lessons, key=lambda lesson: (lesson.at, lesson.id), reverse=True)[:limit]

    async def list_patterns(self, services: Collection[str]) -> list[IncidentPattern]:
        return build_patterns(await self._filter_lessons(services))

    async def get_accuracy_report(self, services: Collection[str]) -> AccuracyReport:
        records = (await self._feedback_replica.sync()).values()
        return compute_accuracy_statistics([record for record in records if not services or record.service in services])

    async def compute_overall_accuracy(self) -> AccuracyStats:
        """Return only the overall accuracy, which is cheap enough for every metrics scrape."""
        return compute_overall_accuracy((await self._feedback_replica.sync()).values())

    async def list_labelled_cases(self) -> list[tuple[Label, tuple[Candidate, ...]]]:
        """Return the label and recorded candidates of each incident with a confirmed outcome, oldest first."""
        examples = []
        for record in sorted((await self._feedback_replica.sync()).values(), key=lambda record: (record.at, record.id)):
            decision, snapshot = record.decision, await self._candidate_snapshots.get(record.id)
            if decision and decision.judgement is not Judgement.WRONG and snapshot and snapshot.candidates:
                mechanisms = (decision.mechanism,) if decision.mechanism else ()
                fault = decision.mechanism or "unnamed"
                label = Label(case=record.id, component=decision.component, fault=fault, mechanisms=mechanisms)
                examples.append((label, snapshot.candidates))
        return examples

    async def _filter_lessons(self, services: Collection[str]) -> list[Lesson]:
        return [
            lesson
            for lesson in (await self._lesson_replica.sync()).values()
            if not services or lesson.service in services
        ]

    async def _update_record(
        self, investigation: str, add_feedback: Callable[[FeedbackRecord | None], FeedbackRecord]
    ) -> FeedbackReceipt:
        record = await self._feedback_records.update(investigation, add_feedback)
        assert record is not None
        await self._derive_lesson(investigation, record)
        feedback = record.feedback[-1]
        return FeedbackReceipt(
            feedback=feedback, lesson=record.lesson, note=_describe_unknown_component(record, feedback.component)
        )

    async def _derive_lesson(self, investigation: str, record: FeedbackRecord | None) -> None:
        """Write the lesson and false alarm that follow from `record`.

        Repeat if the record changed meanwhile, so that the slower of two writers cannot leave a stale lesson.
        """
        while True:
            lesson = record.lesson if record else None
            if lesson or await self._lessons.get(investigation):
                await self._lessons.put(investigation, lesson)
            false_alarm = record.false_alarm if record else None
            if false_alarm != await self._false_alarms.get(investigation):
                await self._false_alarms.put(investigation, false_alarm)
            if lesson is None:
                await self._records.delete(EMBEDDINGS_COLLECTION, investigation)
            if (latest := await self._feedback_records.get(investigation)) == record:
                return
            record = latest


def _describe_unknown_component(record: FeedbackRecord, component: str | None) -> str | None:
    if not component or not record.components or component in record.components:
        return None
    close_matches = get_close_matches(component, record.components, n=1)
    return f"This investigation saw no component named {component}" + (
        f"; did you mean {close_matches[0]}?" if close_matches else "."
    )

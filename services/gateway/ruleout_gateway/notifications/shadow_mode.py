"""Record the notifications that shadow mode suppressed, so that they are not sent after it is turned off.

Dropping the messages is not enough: a repeated alert republishes its verdict, and a receiver that is configured later
reads the message stream from the start.
"""

import logging
from datetime import timedelta

from ruleout.clock import Clock
from ruleout.model.base import FrozenModel
from ruleout.model.verdict import Result
from ruleout.ports.document_store import DocumentStore, update_document

SUPPRESSED_COLLECTION = "withheld"
RECORD_TTL = timedelta(days=90)

log = logging.getLogger(__name__)


class SuppressedNotifications(FrozenModel):
    """The last revision and the number of escalations that were suppressed for an investigation."""

    revision: int = 0
    """0 before the first verdict."""
    escalations: int = 0


class SuppressionStore:
    def __init__(self, document_store: DocumentStore, clock: Clock) -> None:
        self._document_store, self._clock = document_store, clock

    async def get_suppressed(self, investigation_id: str) -> SuppressedNotifications | None:
        """Return the suppressed notifications of `investigation_id`, or None if shadow mode never processed it."""
        record = await self._document_store.get(SUPPRESSED_COLLECTION, investigation_id)
        return None if record is None else SuppressedNotifications.model_validate_json(record.body)

    async def suppress_notifications(self, investigation_id: str, result: Result | None) -> None:
        revision = result.revision if result and result.status.is_final else 0
        escalation_count = len(result.escalations) if result else 0

        def merge_marks(body: str) -> str:
            stored_marks = SuppressedNotifications.model_validate_json(body)
            marks = SuppressedNotifications(
                revision=max(revision, stored_marks.revision),
                escalations=max(escalation_count, stored_marks.escalations),
            )
            return marks.model_dump_json()

        previous_marks = await self.get_suppressed(investigation_id)
        now = self._clock()
        if previous_marks and revision <= previous_marks.revision and escalation_count <= previous_marks.escalations:
            return
        await update_document(
            self._document_store, SUPPRESSED_COLLECTION, investigation_id, now, merge_marks, expires=now + RECORD_TTL
        )
        if revision > (previous_marks or SuppressedNotifications()).revision:
            log.info("Shadow mode: the verdict of %s is not posted", investigation_id)

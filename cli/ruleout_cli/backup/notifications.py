"""Mark pending notifications as sent during a restore."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec.structs import replace

from ruleout.ports.bulk_transfer import StoredInvestigation, StoredItem, StoredRecord
from ruleout_gateway.notifications import shadow_mode
from ruleout_gateway.notifications.outbox import PENDING_TAG, OutboxCollection

_OUTBOX_COLLECTIONS = frozenset(OutboxCollection)


def suppress_notifications(items: Iterable[StoredItem], now: datetime) -> Iterator[StoredItem]:
    """Yield `items`, with pending notifications marked as sent and those of in-progress verdicts suppressed."""
    suppression_records: dict[str, StoredRecord] = {}
    for item in items:
        if isinstance(item, StoredInvestigation) and (item.timer or item.letters):
            result = item.parsed_result
            suppressed = shadow_mode.SuppressedNotifications(
                revision=result.revision + result.revising, escalations=len(result.escalations)
            )
            timestamps = now.timestamp(), (now + shadow_mode.RECORD_TTL).timestamp()
            suppression_records[item.id] = StoredRecord(
                shadow_mode.SUPPRESSED_COLLECTION, item.id, 1, *timestamps, [], suppressed.model_dump_json()
            )
        elif isinstance(item, StoredRecord):
            if item.collection == shadow_mode.SUPPRESSED_COLLECTION and item.key in suppression_records:
                continue
            if item.collection in _OUTBOX_COLLECTIONS and PENDING_TAG in item.tags:
                item = replace(item, tags=[])
        yield item
    yield from suppression_records.values()

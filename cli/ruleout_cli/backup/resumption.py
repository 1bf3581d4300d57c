"""Transform restored items so that unfinished investigations resume."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from ruleout.errors import InputError
from ruleout.messages import StageMessage, decode_message
from ruleout.ports.bulk_transfer import StoredInvestigation, StoredItem, StoredOutboxMessage, StoredTimer
from ruleout_orchestrator.workflow.state_machine import IllegalTransitionError, apply_event

RESUME_TIMEOUT = timedelta(hours=1)
"""The new deadline of an unfinished stage. It includes the time until the servers are started."""


def resume_investigations(items: Iterable[StoredItem], now: datetime) -> Iterator[StoredItem]:
    """Yield `items`, with pending tasks requeued and timers extended for unfinished investigations.

    In a cluster, pending tasks were on the bus, which is not backed up, so they are derived from the event log.
    """
    for item in items:
        if isinstance(item, StoredInvestigation) and item.timer:
            notifications = [
                message for message in item.letters if not isinstance(decode_message(message.body), StageMessage)
            ]
            # Use new ids, or a bus that outlived the store would drop the tasks as duplicates.
            tasks = [
                StoredOutboxMessage(f"{item.id}.restored.{now.timestamp():.0f}.{index}", task.model_dump_json())
                for index, task in enumerate(_find_pending_tasks(item))
            ]
            timer = StoredTimer(max(item.timer.due, (now + RESUME_TIMEOUT).timestamp()), item.timer.body)
            item = replace(item, letters=notifications + tasks, timer=timer)
        yield item


def _find_pending_tasks(investigation: StoredInvestigation) -> list[StageMessage]:
    """Return all tasks of the current stage of `investigation`. The orchestrator ignores duplicate replies."""
    state, stage, tasks = None, None, list[StageMessage]()
    for entry in investigation.entries:
        try:
            state, messages = apply_event(state, decode_message(entry.body))
        except IllegalTransitionError as error:
            raise InputError(f"the log of investigation {investigation.id[:80]!r} cannot be replayed") from error
        if stage != (stage := (state.round, state.stage)):
            tasks = []
        tasks += [message for message in messages if isinstance(message, StageMessage)]
    return tasks

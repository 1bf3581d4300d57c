"""Runs the state machine against the event store, with one commit per event."""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from weakref import WeakValueDictionary

from cachetools import LRUCache

from ruleout.clock import Clock
from ruleout.config.settings import DeadlineSettings
from ruleout.messages import Consult, DeadlinePassed, Disprove, Message, Observe, StageMessage
from ruleout.ports.bus import Subscription
from ruleout.ports.event_store import Commit, ConflictError, EventStore, LogEntry, OutboxMessage, Timer
from ruleout.telemetry.spans import inject_trace_context, resume_trace
from ruleout_orchestrator.runtime import instrumentation
from ruleout_orchestrator.runtime.outbox_relay import OutboxRelay
from ruleout_orchestrator.workflow.consultation import list_pending_experts
from ruleout_orchestrator.workflow.failures import escalate_failure
from ruleout_orchestrator.workflow.projection import build_result, should_update_result
from ruleout_orchestrator.workflow.state import InvestigationState
from ruleout_orchestrator.workflow.state_machine import IllegalTransitionError, apply_event

TOPICS = (
    "requests",
    "decisions",
    "analysis",
    "observations",
    "hypotheses",
    "shortlists",
    "disproofs",
    "scores",
    "deadlines",
)
SNAPSHOT_CACHE_SIZE = 256

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StateSnapshot:
    """An investigation's state after the first `version` entries of its log."""

    version: int = 0
    state: InvestigationState | None = None
    timer: Timer | None = None
    tasks: tuple[OutboxMessage, ...] = ()
    """The tasks that started the current step, answered or not."""


class Orchestrator:
    def __init__(self, store: EventStore, relay: OutboxRelay, clock: Clock, deadlines: DeadlineSettings) -> None:
        self._store, self._relay, self._clock, self._deadlines = store, relay, clock, deadlines
        self._snapshots = LRUCache[str, StateSnapshot](SNAPSHOT_CACHE_SIZE)
        self._locks = WeakValueDictionary[str, asyncio.Lock]()
        instrumentation.initialize_metrics()

    def get_subscriptions(self) -> list[Subscription]:
        return [Subscription("orchestrator", topic, self.handle_event) for topic in TOPICS]

    async def handle_event(self, event: Message) -> list[Message]:
        """Commit `event` and return no replies: they go through the outbox, in the same commit as the event."""
        while True:
            try:
                # With this lock, only another replica can cause a conflict.
                async with self._locks.setdefault(event.investigation, asyncio.Lock()):
                    await self._commit_event(event)
            except ConflictError:
                continue
            except IllegalTransitionError as error:
                log.warning("Rejected an illegal transition: %s", error)
            return []

    async def list_unanswered_tasks(self, investigation: str) -> list[OutboxMessage]:
        """Return the tasks whose replies `investigation` awaits, under the ids that they had in the outbox."""
        snapshot = await self._load_snapshot(investigation)
        if snapshot.state is None:
            return []
        with resume_trace(snapshot.state.request.trace):
            return _add_trace_context(task for task in snapshot.tasks if _is_unanswered(snapshot.state, task.message))

    async def _commit_event(self, event: Message) -> None:
        old_snapshot = await self._load_snapshot(event.investigation)
        entry = LogEntry(old_snapshot.version + 1, self._clock(), event)
        new_snapshot, state, messages = self._apply_entry(old_snapshot, entry)
        if state is old_snapshot.state:
            return
        if old_snapshot.state and (failure := escalate_failure(old_snapshot.state, event, state)):
            entry = replace(entry, event=failure)
            new_snapshot, state, messages = self._apply_entry(old_snapshot, entry)
        with resume_trace(state.request.trace):
            outbox_messages = _add_trace_context(messages)
            result = build_result(state) if should_update_result(old_snapshot.state, state) else None
            await self._store.append(
                Commit(entry, outbox_messages, self._relay.create_lease(), new_snapshot.timer, result)
            )
            self._cache_snapshot(state, new_snapshot)
            self._relay.send_messages(outbox_messages)
            instrumentation.record_transition(old_snapshot.state, replace(entry, event=event), state)

    async def _load_snapshot(self, investigation: str) -> StateSnapshot:
        snapshot = self._snapshots.get(investigation, StateSnapshot())
        for entry in await self._store.list_entries(investigation, after=snapshot.version):
            snapshot, _, _ = self._apply_entry(snapshot, entry)
        return snapshot

    def _apply_entry(
        self, snapshot: StateSnapshot, entry: LogEntry
    ) -> tuple[StateSnapshot, InvestigationState, list[OutboxMessage]]:
        state, messages = apply_event(snapshot.state, entry.event)
        outbox_messages = [
            OutboxMessage(f"{state.id}.{entry.version}.{index}", message) for index, message in enumerate(messages)
        ]
        timer, tasks = snapshot.timer, snapshot.tasks
        if not state.is_in_progress:
            timer, tasks = None, ()
        elif new_tasks := tuple(item for item in outbox_messages if isinstance(item.message, StageMessage)):
            due_at = entry.at + timedelta(seconds=getattr(self._deadlines, state.stage))
            deadline_message = DeadlinePassed(
                investigation=state.id, round=state.round, stage=state.stage, step=state.step, trace=state.request.trace
            )
            timer, tasks = Timer(due_at, deadline_message), new_tasks
        return StateSnapshot(entry.version, state, timer, tasks), state, outbox_messages

    def _cache_snapshot(self, state: InvestigationState, snapshot: StateSnapshot) -> None:
        self._snapshots.pop(state.id, None)
        if state.revising or not state.status.is_final:
            self._snapshots[state.id] = snapshot


def _add_trace_context(outbox_messages: Iterable[OutboxMessage]) -> list[OutboxMessage]:
    return [replace(item, message=inject_trace_context(item.message)) for item in outbox_messages]


def _is_unanswered(state: InvestigationState, task: Message) -> bool:
    match task:
        case Observe():
            return task.analyst in state.awaited_analysts
        case Disprove():
            return task.cause in state.pending_tests
        case Consult():
            return task.expert in list_pending_experts(state)
    return True

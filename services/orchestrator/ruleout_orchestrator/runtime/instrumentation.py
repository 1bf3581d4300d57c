"""Metrics and logs for alerts and for committed state transitions."""

import logging
from collections import Counter
from collections.abc import Iterable

from ruleout.messages import DeadlinePassed, Stage
from ruleout.model.alert import Alert, AlertState
from ruleout.model.verdict import Status
from ruleout.ports.event_store import LogEntry
from ruleout.telemetry.metrics import (
    ALERTS,
    INVESTIGATION_SECONDS,
    INVESTIGATIONS,
    MISSED_DEADLINES,
    SKIPPED_ALERTS,
    initialize_counter,
)
from ruleout_orchestrator.workflow.state import InvestigationState

CAUSE_OUTCOME, NO_CAUSE_OUTCOME = "cause", "no_cause"

log = logging.getLogger(__name__)


def initialize_metrics() -> None:
    initialize_counter(INVESTIGATIONS, (CAUSE_OUTCOME, NO_CAUSE_OUTCOME, Status.FAILED.value, Status.CANCELLED.value))
    SKIPPED_ALERTS.add(0)
    for state in AlertState:
        ALERTS.add(0, {"state": state.value})
    for stage in Stage:
        MISSED_DEADLINES.add(0, {"stage": stage.value})


def count_alerts(alerts: Iterable[Alert], skipped_count: int) -> None:
    for state, count in Counter(alert.state for alert in alerts).items():
        ALERTS.add(count, {"state": state.value})
    SKIPPED_ALERTS.add(skipped_count)


def record_transition(old_state: InvestigationState | None, entry: LogEntry, new_state: InvestigationState) -> None:
    if old_state is None:
        log.info("Opened for %s", new_state.scope.incident.service or "no named service")
    if isinstance(entry.event, DeadlinePassed):
        MISSED_DEADLINES.add(1, {"stage": entry.event.stage.value})
    if new_state.status.is_final and not (old_state and old_state.status.is_final):
        cause = new_state.verdict and new_state.verdict.root_cause
        outcome = (
            new_state.status.value if new_state.status.is_aborted else CAUSE_OUTCOME if cause else NO_CAUSE_OUTCOME
        )
        seconds = max((entry.at - new_state.request.at).total_seconds(), 0)
        INVESTIGATIONS.add(1, {"outcome": outcome})
        if new_state.status is Status.CONCLUDED and not new_state.action_events:
            INVESTIGATION_SECONDS.record(seconds)
        summary = f"{cause.mechanism} on {cause.component}" if cause else new_state.error or "no root cause"
        log.info("%s after %.2f s: %s", new_state.status.capitalize(), seconds, summary)

"""Holds back expired deadlines, so that downtime does not count toward them."""

import time
from collections.abc import Callable

from ruleout.config.settings import DeadlineSettings
from ruleout.messages import EXPERT_POOL, REASONER_POOL, AnalysisFailed, AnalysisStep, DeadlinePassed, Stage
from ruleout.model.analyst import DOMAIN_ANALYSTS, Analyst
from ruleout.ports.heartbeats import HEARTBEAT_TIMEOUT_SECONDS, HeartbeatStore
from ruleout_orchestrator.runtime.availability import AvailabilityTracker

ORCHESTRATOR_ROLE, SCORER_ROLE, TOOLS_ROLE = "orchestrator", "scorer", "tools"

_WORKERS_BY_TASK: dict[AnalysisStep | Stage, tuple[str, ...]] = {
    # After this deadline the analysts extract the features themselves, so a deployment may lack the extractor.
    AnalysisStep.EXTRACT: (TOOLS_ROLE, *sorted(DOMAIN_ANALYSTS)),
    AnalysisStep.ANALYZE: (TOOLS_ROLE, *sorted(DOMAIN_ANALYSTS)),
    AnalysisStep.CORRELATE: (TOOLS_ROLE, REASONER_POOL),
    Stage.OBSERVE: (TOOLS_ROLE, *Analyst),
    Stage.ORIENT: (TOOLS_ROLE, REASONER_POOL),
    Stage.DECIDE: (SCORER_ROLE,),
    Stage.DISPROVE: (TOOLS_ROLE, REASONER_POOL),
    Stage.CONCLUDE: (SCORER_ROLE,),
    Stage.CONSULT: (TOOLS_ROLE, EXPERT_POOL),
    Stage.VOTE: (SCORER_ROLE,),
}


class DeadlineMonitor:
    """Lets a deadline pass only after the workers that its step needs have been available for its whole duration."""

    def __init__(
        self, heartbeats: HeartbeatStore, settings: DeadlineSettings, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._heartbeats, self._settings, self._clock = heartbeats, settings, clock
        self._availability = AvailabilityTracker()
        self._expiry_times: dict[DeadlinePassed, float] = {}

    def restart_deadlines(self) -> None:
        self._availability.reset_uptimes()

    async def select_due_events(self, expired_deadlines: list[DeadlinePassed]) -> list[DeadlinePassed | AnalysisFailed]:
        """Return the events to publish for all `expired_deadlines`. Call it on every poll, to observe heartbeats."""
        heartbeats = await self._heartbeats.list_latest()
        now = self._clock()
        self._availability.record_heartbeats(heartbeats, now)
        self._expiry_times = {deadline: self._expiry_times.get(deadline, now) for deadline in expired_deadlines}
        return [event for deadline in expired_deadlines if (event := self._get_due_event(deadline, now))]

    def _get_due_event(self, deadline: DeadlinePassed, now: float) -> DeadlinePassed | AnalysisFailed | None:
        expired_at, max_outage_seconds = self._expiry_times[deadline], self._settings.max_outage
        # A process that stopped just before the deadline still has a recent heartbeat, so a later one is required.
        seen_after = max(expired_at, now - HEARTBEAT_TIMEOUT_SECONDS)
        interrupted_workers = [
            worker
            for worker in (ORCHESTRATOR_ROLE, *_WORKERS_BY_TASK[deadline.step or deadline.stage])
            if not self._availability.has_uptime(worker, getattr(self._settings, deadline.stage), seen_after)
        ]
        if not interrupted_workers:
            return deadline
        # An outage of the bus or the store interrupts the orchestrator too, so it never counts toward this limit.
        has_waited = self._availability.has_uptime(ORCHESTRATOR_ROLE, max_outage_seconds, seen_after)
        if not has_waited or now - expired_at < max_outage_seconds:
            return None
        if deadline.stage in (Stage.CONSULT, Stage.VOTE):
            return deadline
        return AnalysisFailed(
            investigation=deadline.investigation,
            trace=deadline.trace,
            round=deadline.round,
            stage=deadline.stage,
            error=f"unavailable for over {max_outage_seconds:g} s (deadlines.max_outage): "
            + ", ".join(interrupted_workers),
        )

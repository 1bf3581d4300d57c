"""Report a repeatedly failing pool as a blind spot, so that no verdict waits for it."""

import time
from collections.abc import Callable

from ruleout.messages import (
    AnalysisStep,
    Correlate,
    Disprove,
    ExtractFeatures,
    Message,
    Observe,
    Observed,
    ProposeHypotheses,
    Stage,
    TaskFailed,
)
from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.ports.bus import Handler
from ruleout.resilience.circuit_breaker import CircuitBreaker

MAX_CONSECUTIVE_FAILURES = 3
COOLDOWN_SECONDS = 30


class PoolGuard:
    """Replies for tasks that have exhausted their retries, and for an analyst whose circuit is open."""

    def __init__(self, handler: Handler, clock: Callable[[], float] = time.monotonic) -> None:
        self._handler = handler
        self._circuit_breaker = CircuitBreaker(MAX_CONSECUTIVE_FAILURES, COOLDOWN_SECONDS, clock)

    async def handle_task(self, task: Message) -> list[Message]:
        # Skipping any other task would fail the whole investigation, because of failures in unrelated ones.
        if self._circuit_breaker.is_open and isinstance(task, Observe):
            return _build_fallback_replies(task, "keeps failing and was not asked")
        replies = await self._handler(task)
        self._circuit_breaker.record_success()
        return list(replies)

    async def handle_exhausted_retries(self, task: Message) -> list[Message]:
        self._circuit_breaker.record_failure()
        return _build_fallback_replies(task, "failed; see `ruleout dead-letters`")


def _build_fallback_replies(task: Message, reason: str) -> list[Message]:
    match task:
        case Observe():
            blind_spot = BlindSpot(
                gap=BlindSpotKind.AGENT_UNAVAILABLE, text=f"The {task.analyst} analyst {reason}", analyst=task.analyst
            )
            return [
                Observed(
                    investigation=task.investigation, round=task.round, analyst=task.analyst, blind_spots=(blind_spot,)
                )
            ]
        case ExtractFeatures():
            return [
                TaskFailed(
                    investigation=task.investigation, round=task.round, stage=task.stage, step=AnalysisStep.EXTRACT
                )
            ]
        case Correlate():
            step = AnalysisStep.CORRELATE
            return [TaskFailed(investigation=task.investigation, round=task.round, stage=Stage.OBSERVE, step=step)]
        case ProposeHypotheses():
            return [TaskFailed(investigation=task.investigation, round=task.round, stage=Stage.ORIENT)]
        case Disprove():
            return [
                TaskFailed(investigation=task.investigation, round=task.round, stage=Stage.DISPROVE, cause=task.cause)
            ]
    return []

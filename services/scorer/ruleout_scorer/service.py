"""Bus handler for shortlisting and scoring."""

from collections.abc import Awaitable, Callable

from ruleout.messages import Conclude, Message, Scored, Shortlist, Shortlisted, Stage, TaskFailed
from ruleout.ports.bus import Subscription
from ruleout_scorer.ranking.shortlist import select_shortlist
from ruleout_scorer.ranking.weights import Weights
from ruleout_scorer.verdict.builder import build_verdict
from ruleout_scorer.verdict.context import add_previous_cause, apply_priors, attach_context
from ruleout_scorer.verdict.validation import find_protocol_violations


async def _handle_exhausted_retries(task: Message) -> list[Message]:
    if not isinstance(task, Shortlist | Conclude):
        return []
    stage = Stage.DECIDE if isinstance(task, Shortlist) else Stage.CONCLUDE
    return [TaskFailed(investigation=task.investigation, round=task.round, stage=stage)]


class Scorer:
    def __init__(self, get_weights: Callable[[], Awaitable[Weights]], experts: tuple[str, ...] = ()) -> None:
        self._get_weights, self._experts = get_weights, experts

    def get_subscriptions(self) -> list[Subscription]:
        return [Subscription("scorer", "scoring", self.handle, fallback=_handle_exhausted_retries)]

    async def handle(self, task: Message) -> list[Message]:
        match task:
            case Shortlist():
                causes = select_shortlist(task.candidates, task.tested, await self._get_weights())
                causes = add_previous_cause(causes, task.previous_cause, task.candidates, task.tested)
                return [Shortlisted(investigation=task.investigation, round=task.round, causes=tuple(causes))]
            case Conclude():
                weights = await self._get_weights()
                task = apply_priors(task, weights)
                verdict = attach_context(build_verdict(task, weights), task, weights)
                violations = tuple(find_protocol_violations(verdict))
                return [
                    Scored(
                        investigation=task.investigation,
                        round=task.round,
                        verdict=verdict,
                        violations=violations,
                        experts=() if task.scope.playbook else self._experts,
                    )
                ]
        return []

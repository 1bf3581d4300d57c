"""The tasks of the experts and their vote, each followed by its reply."""

from pydantic import Field

from ruleout.messages.base import EXPERT_POOL, StageMessage
from ruleout.messages.observe import AgentTask
from ruleout.model.consultation import ExpertResult
from ruleout.model.incident import Scope
from ruleout.model.verdict import Verdict


class Consult(AgentTask, topic="tasks"):
    expert: str
    verdict: Verdict

    @property
    def key(self) -> str:
        return EXPERT_POOL


class Consulted(StageMessage, topic="hypotheses"):
    expert_result: ExpertResult = Field(alias="testimony")


class Vote(StageMessage, topic="votes"):
    """Uses a topic other than `scoring`, so that waiting for a model never delays a rule-based verdict."""

    scope: Scope
    verdict: Verdict
    expert_results: tuple[ExpertResult, ...] = Field(alias="testimonies")


class Voted(StageMessage, topic="scores"):
    verdict: Verdict

"""The tasks of the orient, decide, disprove and conclude stages, each followed by its reply."""

from pydantic import Field

from ruleout.messages.base import REASONER_POOL, StageMessage
from ruleout.messages.observe import AgentTask, Observed
from ruleout.model.evidence import BlindSpot
from ruleout.model.hypothesis import Candidate, Cause, Hypothesis
from ruleout.model.incident import Scope
from ruleout.model.lesson import Precedent
from ruleout.model.signals import Signal
from ruleout.model.steering import Choice
from ruleout.model.verdict import Verdict


class ReasonerTask(AgentTask):
    @property
    def key(self) -> str:
        return REASONER_POOL


class ProposeHypotheses(ReasonerTask, topic="tasks"):
    triggers: tuple[tuple[str, Signal], ...] = Field(alias="leads")
    """The component and signal of each anomalous observation."""
    describe: bool = False
    """Whether to return descriptions of the candidates, for a user to choose from."""
    precedents: tuple[Precedent, ...] = ()


class HypothesesProposed(StageMessage, topic="hypotheses"):
    candidates: tuple[Candidate, ...]
    described: tuple[Choice, ...] = ()


class Shortlist(StageMessage, topic="scoring"):
    candidates: tuple[Candidate, ...]
    tested: tuple[Cause, ...] = ()
    previous_cause: Cause | None = Field(default=None, alias="remembered")
    """The confirmed cause of the most similar earlier incidents."""


class Shortlisted(StageMessage, topic="shortlists"):
    causes: tuple[Cause, ...]


class Disprove(ReasonerTask, topic="tasks"):
    cause: Cause


class Tested(StageMessage, topic="disproofs"):
    hypothesis: Hypothesis


class Conclude(StageMessage, topic="scoring"):
    scope: Scope
    reports: tuple[Observed, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    hypotheses: tuple[Hypothesis, ...] = ()
    requested_causes: tuple[Cause, ...] = Field(default=(), alias="asked")
    """Causes that users requested, which the verdict includes regardless of their probability."""
    blind_spots: tuple[BlindSpot, ...] = ()

    @property
    def all_candidates(self) -> tuple[Candidate, ...]:
        """Every candidate, replaced by its hypothesis if it was tested."""
        return tuple({candidate.key: candidate for candidate in (*self.candidates, *self.hypotheses)}.values())


class Scored(StageMessage, topic="scores"):
    verdict: Verdict
    violations: tuple[str, ...] = ()
    """Protocol violations. A verdict with any is rejected."""
    experts: tuple[str, ...] = ()
    """The experts to consult after the verdict is published."""

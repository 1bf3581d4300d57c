"""Competing explanations, from candidate to tested hypothesis."""

from enum import StrEnum

from pydantic import Field

from ruleout.model.advice import DataRequirement, NextStep
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.evidence import BlindSpot, Evidence
from ruleout.model.mechanisms import MechanismId
from ruleout.model.passage import Passage


class Dimension(StrEnum):
    EVIDENCE = "evidence"
    COVERAGE = "coverage"
    SIMPLICITY = "simplicity"
    PLAUSIBILITY = "plausibility"
    PRECEDENT = "precedent"


class ScoreTerm(StrEnum):
    """The features that the reasoner computes for a candidate, each from 0 to 1. The scorer weights them."""

    ANOMALY_SCORE = "strength"
    """How far the triggering signal deviates from its baseline."""
    RELATIVE_MAGNITUDE = "prominence"
    """That deviation relative to the largest one of the same signal on any component."""
    SIGNAL_DIVERSITY = "breadth"
    """How many other kinds of signal are anomalous on the component."""
    CORROBORATED = "corroborated"
    """How many of its predictions held."""
    COVERAGE = "coverage"
    """The fraction of all symptoms that the candidate explains."""
    IMPACT = "impact"
    """Whether its latency or errors, multiplied by its call count, account for those of the alerting service."""
    ALERT_CONFIRMED = "borne_out"
    """Whether the alerting service's data is anomalous. It favors every cause over a false alarm."""
    SIGNAL_LOCALITY = "singular"
    """Whether the signal is confined to this component or increased on many."""
    REFUTED = "refuted"
    """A decisive prediction failed."""
    COMPONENT_CHECKS_FAILED = "doubted"
    """Failed predictions that count against the component."""
    MECHANISM_CHECKS_FAILED = "misfit"
    """Failed predictions that count against the mechanism only."""
    BASE_RATE = "base_rate"
    """How often such a signal is the cause, and not an effect or a coincidence."""
    PRECEDENT = "precedent"
    """The fraction of near-identical incidents that users attributed to this cause."""
    PAST_FALSE_NEGATIVE = "overlooked"
    """In similar incidents, the component was the cause more often than the evidence said."""
    PAST_FALSE_POSITIVE = "red_herring"
    """In similar incidents the component had the same signals, and was the cause less often than they indicated."""


LEARNED_TERMS = frozenset({ScoreTerm.PRECEDENT, ScoreTerm.PAST_FALSE_NEGATIVE, ScoreTerm.PAST_FALSE_POSITIVE})
"""The terms that are derived from lessons. They are absent if there are no lessons."""


class Cause(FrozenModel):
    component: str
    mechanism: MechanismId

    @property
    def key(self) -> tuple[str, MechanismId]:
        return self.component, self.mechanism


class Candidate(Cause, validate_by_name=True):
    """A possible cause after the checks on already fetched data, reduced to the scorer's inputs."""

    terms: dict[ScoreTerm, float]
    is_default_candidate: bool = Field(default=False, alias="routine")
    """Whether this is a common cause that is tested even though no signal triggered it."""
    log_odds: float | None = None
    """Log odds against "none of these", used instead of a score for playbook hypotheses, which have no fitted weights.
    """

    @property
    def is_refuted(self) -> bool:
        return self.terms.get(ScoreTerm.REFUTED, 0) > 0


class Outcome(StrEnum):
    HELD = "held"
    REFUTED = "refuted"
    INCONCLUSIVE = "inconclusive"
    UNTESTED = "untested"


class Check(FrozenModel):
    prediction: str
    outcome: Outcome
    finding: str
    """What the check found, in a sentence."""
    decisive: bool
    """Whether refuting this prediction disproves the hypothesis. Other failures only reduce confidence."""
    evidence: tuple[str, ...] = ()

    @property
    def is_unresolved(self) -> bool:
        return self.outcome in (Outcome.INCONCLUSIVE, Outcome.UNTESTED)


class HypothesisOutcome(StrEnum):
    DISPROVED = "disproved"
    SURVIVED = "survived"
    AMBIGUOUS = "ambiguous"
    NEEDS_DATA = "needs_data"


class Statement(FrozenModel):
    """A sentence and the ids of the evidence for it."""

    text: str
    evidence: tuple[str, ...] = ()


class TriggeringChange(FrozenModel):
    """The change that set a fault off."""

    kind: str
    """`release`, `reload`, `restart`, or the kind that the change's source recorded."""
    summary: str
    evidence: tuple[str, ...] = ()


class Hypothesis(Candidate):
    """A candidate with its check results and descriptions."""

    claim: str
    detail: str
    next_step: str
    onset: UtcDatetime | None = None
    trigger_evidence: tuple[str, ...] = Field(default=(), alias="grounds")
    """Ids of the evidence that triggered the candidate."""
    trigger: TriggeringChange | None = None
    scope: dict[str, str] = {}  # noqa: RUF012  (pydantic copies defaults)
    """The labels that confine the fault, such as one replica or one route."""
    checks: tuple[Check, ...]
    chain: tuple[str, ...] = ()
    """The call path from this component to the alerting service."""
    contributing_factors: tuple[Statement, ...] = Field(default=(), alias="amplifiers")
    runbook: tuple[Passage, ...] = ()
    blind_spots: tuple[BlindSpot, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    needs: tuple[DataRequirement, ...] = ()
    next_steps: tuple[NextStep, ...] = ()

    @property
    def fate(self) -> HypothesisOutcome:
        decisive_outcomes = {check.outcome for check in self.checks if check.decisive}
        if Outcome.REFUTED in decisive_outcomes:
            return HypothesisOutcome.DISPROVED
        if Outcome.HELD in decisive_outcomes:
            return HypothesisOutcome.SURVIVED
        return (
            HypothesisOutcome.AMBIGUOUS if Outcome.INCONCLUSIVE in decisive_outcomes else HypothesisOutcome.NEEDS_DATA
        )

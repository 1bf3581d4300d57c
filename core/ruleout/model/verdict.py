"""The verdict. `Result` is the JSON that the command prints, a public contract: never rename or remove a field."""

from enum import StrEnum

from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.consultation import Consultation, Cost
from ruleout.model.context import BlastRadius, SimilarIncident
from ruleout.model.evidence import BlindSpotKind, Evidence
from ruleout.model.hypothesis import Cause, Check, Dimension, HypothesisOutcome, Statement, TriggeringChange
from ruleout.model.incident import Incident
from ruleout.model.mechanisms import Category
from ruleout.model.passage import Passage
from ruleout.model.revision import MergeTarget, RevisionSummary
from ruleout.model.steering import Steering
from ruleout.model.system import SystemSummary


class RootCause(Cause):
    confidence: float
    detail: str
    trigger: TriggeringChange | None = None
    scope: dict[str, str] = {}  # noqa: RUF012  (pydantic copies defaults)
    """The labels that confine the fault, such as one replica or one route. Empty if none do."""


class Suspect(Cause):
    probability: float
    """The probability that this component is the cause, by any mechanism."""


class HypothesisStatus(StrEnum):
    CONFIRMED = "confirmed"
    POSSIBLE = "possible"
    RULED_OUT = "ruled_out"


class ScoredHypothesis(Cause):
    id: str
    category: Category
    claim: str
    detail: str
    confidence: float
    """The probability that both the component and the mechanism are correct."""
    status: HypothesisStatus
    fate: HypothesisOutcome
    evidence_for: tuple[str, ...]
    evidence_against: tuple[str, ...]
    checks: tuple[Check, ...]
    dimensions: dict[Dimension, float]
    """Each from 0 to 10."""
    chain: tuple[str, ...]
    next_step: str
    trigger: TriggeringChange | None = None
    scope: dict[str, str] = {}  # noqa: RUF012  (pydantic copies defaults)


class Penalty(FrozenModel):
    gap: BlindSpotKind
    reason: str
    cost: float
    """The confidence that this penalty moved from the hypotheses to `uncertainty`."""


class TimelineEntry(Statement):
    time: UtcDatetime


class SymptomSummary(FrozenModel):
    onset: UtcDatetime | None = None
    symptoms: tuple[Statement, ...] = ()
    normal: tuple[Statement, ...] = ()


class ImpactScope(FrozenModel):
    affected: tuple[str, ...] = ()
    unaffected: tuple[str, ...] = ()


class Verdict(FrozenModel):
    root_cause: RootCause | None = None
    near_equal: tuple[str, ...] = ()
    """Ids of hypotheses that the evidence hardly separates from the root cause."""
    suspects: tuple[Suspect, ...] = ()
    hypotheses: tuple[ScoredHypothesis, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    uncertainty: float = 1.0
    blind_spots: tuple[str, ...] = ()
    penalties: tuple[Penalty, ...] = ()
    what: SymptomSummary = SymptomSummary()
    where: ImpactScope = ImpactScope()
    calls: tuple[tuple[str, str], ...] = ()
    """Caller and callee, for the part of the call graph around the hypotheses."""
    system: SystemSummary | None = None
    """The components, with their aliases, products and platforms, and the calls, with their sources."""
    timeline: tuple[TimelineEntry, ...] = ()
    contributing_factors: tuple[Statement, ...] = ()
    warnings: tuple[str, ...] = ()
    similar: tuple[SimilarIncident, ...] = ()
    knowledge: tuple[Passage, ...] = ()
    """Runbook steps that match the root cause, then the team's documents about this alert."""
    blast_radius: BlastRadius | None = None
    without_lessons: tuple[Suspect, ...] = ()
    """The suspects by the evidence alone. Empty unless lessons shifted them."""
    consultation: Consultation | None = None
    """None unless experts are configured."""
    cost: Cost | None = None
    """The language-model cost, in total and per agent."""

    @property
    def top_hypothesis(self) -> ScoredHypothesis | None:
        """The hypothesis that corresponds to `root_cause`."""
        return next(
            (hypothesis for hypothesis in self.hypotheses if self.root_cause and hypothesis.key == self.root_cause.key),
            None,
        )


class Status(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"
    CONCLUDED = "concluded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def is_final(self) -> bool:
        return self not in (Status.RUNNING, Status.WAITING)

    @property
    def is_aborted(self) -> bool:
        return self in (Status.FAILED, Status.CANCELLED)


class ResultMetadata(FrozenModel):
    id: str
    title: str
    status: Status
    revision: int = 1
    created_at: UtcDatetime
    incident: Incident = Incident()
    error: str | None = None
    """Why the investigation, or its latest revision, failed."""
    revisions: tuple[RevisionSummary, ...] = ()
    """Every revision so far, oldest first."""
    reanalysis: int = 0
    """The number of the latest re-analysis that alerts requested, or 0."""
    merged_into: MergeTarget | None = None
    merge_sequence: int = 0
    """Rises whenever `merged_into` changes."""

    @property
    def notified_revision(self) -> int:
        """The latest revision that is worth a notification."""
        return max((summary.revision for summary in self.revisions if summary.should_notify), default=self.revision)


class Result(Steering, Verdict, ResultMetadata):
    @property
    def is_in_progress(self) -> bool:
        return self.status is Status.RUNNING or self.revising

    @property
    def is_finished(self) -> bool:
        """Whether the investigation has ended and no revision is in progress."""
        return self.status.is_final and not self.revising

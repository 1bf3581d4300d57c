"""The accuracy of verdicts according to user feedback: the JSON that `ruleout stats` prints."""

from ruleout.model.base import FrozenModel
from ruleout.model.evaluation import ReliabilityBin
from ruleout.model.feedback import RatingAspect


class AccuracyStats(FrozenModel):
    name: str
    cases: int
    right: int
    accuracy: float | None
    reliability: tuple[ReliabilityBin, ...]
    """Reported confidence compared with observed accuracy."""


class CheckStats(FrozenModel):
    prediction: str
    ran: int
    settled: int
    """How often the check refuted a hypothesis about a component other than the true cause."""
    misled: int
    """How often the check refuted the true cause."""


class MissedClue(FrozenModel):
    text: str
    count: int


class AccuracyReport(FrozenModel):
    reviewed: int
    """Investigations with any feedback."""
    overall: AccuracyStats
    """Covers investigations with a judgement. Both the component and the mechanism must be correct."""
    mechanisms: tuple[AccuracyStats, ...]
    """By the mechanism that the verdict named."""
    analysts: tuple[AccuracyStats, ...]
    """Whether each analyst's strongest observation was on the true component."""
    experts: tuple[AccuracyStats, ...]
    checks: tuple[CheckStats, ...]
    weak_kinds: tuple[AccuracyStats, ...]
    """The true mechanisms for which accuracy is below 60%."""
    missed_clues: tuple[MissedClue, ...]
    ratings: dict[RatingAspect, float]
    """Means, from 1 to 5."""

"""Stored knowledge about incidents whose cause a user confirmed."""

from collections.abc import Iterable

from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.feedback import Feedback
from ruleout.model.hypothesis import Cause
from ruleout.model.mechanisms import MechanismId

MIN_PRECEDENT_FRACTION = 0.15
"""The fraction of near-identical incidents at which a previous cause becomes a hypothesis."""

Signature = dict[str, float]
"""An incident's features: the anomaly score of each notable `<signal> <component>`."""
SIGNATURE_DETAIL_SEPARATOR = "#"
"""Separates the hash of a specific log pattern or span in a signature key: `<signal>#<hash> <component>`."""


class AttemptedFix(FrozenModel):
    text: str
    worked: bool | None = None
    by: str


class Lesson(Cause):
    id: str
    """The id of the investigation."""
    title: str
    description: str | None = None
    service: str | None = None
    """The component that alerted."""
    at: UtcDatetime
    """When the investigation was opened."""
    confirmed_by: str
    reason: str | None = None
    fixes: tuple[AttemptedFix, ...] = ()
    minutes_to_resolve: float | None = None
    signature: Signature = {}  # noqa: RUF012  (pydantic copies defaults)
    suspected: dict[str, float] = {}  # noqa: RUF012
    """The probability that the evidence alone gave each suspect."""

    @property
    def missed_probability(self) -> float:
        """The probability that the evidence alone did not assign to the true cause."""
        return 1 - self.suspected.get(self.component, 0)


class FalseAlarm(FrozenModel):
    """An alert that a user marked as a false alarm."""

    service: str | None = None
    at: UtcDatetime


class FeedbackReceipt(FrozenModel):
    feedback: Feedback
    lesson: Lesson | None
    """None until a user has confirmed a cause."""
    note: str | None = None


class Remedy(FrozenModel):
    """One fix, with its success and failure counts."""

    text: str
    worked: int
    failed: int


class IncidentPattern(Cause):
    """The incidents that had the same cause."""

    count: int
    first_seen: UtcDatetime
    last_seen: UtcDatetime
    remedies: tuple[Remedy, ...]
    """Most often successful first."""
    median_minutes_to_resolve: float | None
    solved_by: tuple[str, ...]
    lessons: tuple[str, ...]
    """Ids of the newest lessons."""


class Precedent(FrozenModel):
    """Statistics of one component over the incidents similar to the current one."""

    component: str
    misleading: float = 0
    """From 0 to 1: how closely its current signals match those that it had when another component was the cause."""
    instead_of: dict[str, float] = {}  # noqa: RUF012
    """By other component: the fraction of incidents attributed to that one in which this one was the true cause."""
    mechanisms: dict[MechanismId, float] = {}  # noqa: RUF012
    """The fraction of near-identical incidents that each mechanism caused."""
    hidden: dict[MechanismId, float] = {}  # noqa: RUF012
    """Each mechanism's share of the unexplained probability, based on past incidents in which it went undetected."""


def find_recurring_cause(precedents: Iterable[Precedent]) -> Cause | None:
    fractions = (
        (fraction, precedent.component, mechanism)
        for precedent in precedents
        for mechanism, fraction in precedent.mechanisms.items()
    )
    best_entry = max((entry for entry in fractions if entry[0] >= MIN_PRECEDENT_FRACTION), default=None)
    return Cause(component=best_entry[1], mechanism=best_entry[2]) if best_entry else None

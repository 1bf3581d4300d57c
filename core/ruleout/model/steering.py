"""The part of a result that lists available and completed user actions."""

from enum import StrEnum

from ruleout.model.advice import DataRequirement, NextStep
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.hypothesis import Cause
from ruleout.model.incident import Mode
from ruleout.model.user_actions import ReviewOutcome, VerdictAspect


class AwaitedInput(StrEnum):
    CHOICE = "choice"
    DATA = "data"


class Choice(Cause):
    """A hypothesis that has not been tested yet."""

    claim: str
    detail: str
    """The evidence that suggests the hypothesis."""
    likelihood: float | None = None
    """The probability that its component is the cause, if this is that component's best hypothesis so far."""


class Importance(StrEnum):
    DECISIVE = "decisive"
    """The verdict depends on the data."""
    USEFUL = "useful"
    MINOR = "minor"
    """The data would only rule out an unlikely hypothesis."""


class RequestState(StrEnum):
    OPEN = "open"
    ANSWERED = "answered"
    SKIPPED = "skipped"


class DataRequest(DataRequirement):
    id: str
    importance: Importance
    state: RequestState = RequestState.OPEN
    causes: tuple[Cause, ...]
    """The hypotheses that require the data."""


class Attribution(FrozenModel):
    by: str
    at: UtcDatetime
    reason: str | None = None


class Confirmation(Attribution):
    aspect: VerdictAspect
    agreed: bool


class ReviewDecision(Attribution):
    decision: ReviewOutcome
    revision: int
    """The revision that was reviewed."""
    cause: Cause | None = None
    """The true cause, for a modification."""


class Escalation(Attribution):
    component: str | None
    owner: str


class UserActionRecord(Attribution):
    id: str
    act: str
    text: str
    """Such as "chose cpu_saturation on cart"."""


class Steering(FrozenModel):
    mode: Mode = Mode.AUTO
    revising: bool = False
    """Whether the next revision is in progress. The current verdict remains valid."""
    waiting_for: AwaitedInput | None = None
    """Set while the status is `waiting`. The verdict's fields then hold what is known so far."""
    choices: tuple[Choice, ...] = ()
    requests: tuple[DataRequest, ...] = ()
    """Open requests first, in descending order of importance."""
    next_steps: tuple[NextStep, ...] = ()
    """For the root cause, or for the cause that a reviewer named."""
    confirmations: tuple[Confirmation, ...] = ()
    """At most one per aspect. It is removed when that aspect of the verdict changes."""
    review: ReviewDecision | None = None
    escalations: tuple[Escalation, ...] = ()
    acts: tuple[UserActionRecord, ...] = ()
    """All user actions, oldest first."""

    @property
    def open_requests(self) -> list[DataRequest]:
        return [request for request in self.requests if request.state is RequestState.OPEN]

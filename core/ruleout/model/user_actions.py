"""User actions on an investigation. The same values are API request bodies and event log entries."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ruleout.clock import SECONDS_PER_WEEK
from ruleout.model.alert import Name, OptionalName, OptionalText
from ruleout.model.base import FrozenModel
from ruleout.model.hypothesis import Cause
from ruleout.model.mechanisms import MechanismId

ComponentName = Annotated[Name, Field(min_length=1)]


class VerdictAspect(StrEnum):
    WHAT = "what"
    WHERE = "where"
    WHY = "why"


class ReviewOutcome(StrEnum):
    ACCEPT = "accept"
    MODIFY = "modify"
    REJECT = "reject"


class _BaseAction(FrozenModel, extra="forbid"):
    reason: OptionalText = None


class CauseAction(_BaseAction):
    """An action on a hypothesis. It names the cause, because hypotheses are renumbered in each revision."""

    component: ComponentName
    mechanism: MechanismId

    @property
    def cause(self) -> Cause:
        return Cause(component=self.component, mechanism=self.mechanism)


class ChooseHypothesis(CauseAction):
    """Test this one of the `choices` next."""

    act: Literal["choose"] = "choose"

    @property
    def description(self) -> str:
        return f"chose {self.mechanism} on {self.component}"


class Resume(_BaseAction):
    """Stop waiting, or continue from the observations, and test every hypothesis."""

    act: Literal["proceed"] = "proceed"

    @property
    def description(self) -> str:
        return "asked for every hypothesis to be tested"


class SuggestHypothesis(CauseAction):
    """Add a hypothesis. It is subject to the same checks as the others."""

    act: Literal["suggest"] = "suggest"

    @property
    def description(self) -> str:
        return f"suggested {self.mechanism} on {self.component}"


class SupplyData(_BaseAction):
    """Supply the data for one of the `requests`, or any other text that Ruleout can parse."""

    act: Literal["supply"] = "supply"
    text: str = Field(min_length=1)
    """The event log stores only a redacted excerpt."""
    request: OptionalName = None
    component: OptionalName = None
    """The component that wrote these log lines. Defaults to the request's component, then the alerting service."""

    @property
    def description(self) -> str:
        return f"answered the request {self.request}" if self.request else "supplied data"


class SkipRequest(_BaseAction):
    """Leave one of the `requests` unanswered."""

    act: Literal["skip"] = "skip"
    request: Name

    @property
    def description(self) -> str:
        return f"skipped the request {self.request}"


class ExtendWindow(_BaseAction):
    """Query the live sources again, starting `minutes` before the alert."""

    act: Literal["widen"] = "widen"
    minutes: float = Field(gt=0, le=SECONDS_PER_WEEK / 60)

    @property
    def description(self) -> str:
        return f"widened the window to {self.minutes:g} minutes before the alert"


class SetCheckOutcome(CauseAction):
    """Set the outcome of an inconclusive or untested check."""

    act: Literal["settle"] = "settle"
    prediction: str = Field(max_length=2000)
    held: bool

    @property
    def description(self) -> str:
        return f"settled “{self.prediction}” as {'held' if self.held else 'refuted'}"


class ConfirmAspect(_BaseAction):
    """Confirm or dispute one aspect of the verdict."""

    act: Literal["confirm"] = "confirm"
    aspect: VerdictAspect
    agreed: bool = True

    @property
    def description(self) -> str:
        return f"{'confirmed' if self.agreed else 'disputed'} the {self.aspect}"


class Escalate(_BaseAction):
    """Escalate the findings to a component's owner."""

    act: Literal["escalate"] = "escalate"
    component: OptionalName = None
    """Defaults to the root cause's component, then the alerting service."""
    owner: OptionalName = None
    """Defaults to the owner in the settings."""

    @property
    def description(self) -> str:
        return f"escalated to {self.owner}"


class ReviewVerdict(_BaseAction):
    """Accept the verdict, reject it, or modify it by naming the true cause."""

    act: Literal["review"] = "review"
    decision: ReviewOutcome
    component: OptionalName = None
    mechanism: MechanismId | None = None
    revision: int | None = Field(None, ge=1, description="Of the verdict that was read. A newer one is not reviewed.")

    @model_validator(mode="after")
    def _validate_cause(self) -> Self:
        if {self.component is not None, self.mechanism is not None} != {self.decision is ReviewOutcome.MODIFY}:
            raise ValueError("give a component and a mechanism with modify, and with no other decision")
        return self

    @property
    def cause(self) -> Cause | None:
        return Cause(component=self.component, mechanism=self.mechanism) if self.component and self.mechanism else None

    @property
    def description(self) -> str:
        if self.decision is ReviewOutcome.MODIFY:
            return f"corrected the cause to {self.mechanism} on {self.component}"
        return f"{self.decision}ed the verdict"


UserAction = Annotated[
    ChooseHypothesis
    | Resume
    | SuggestHypothesis
    | SupplyData
    | SkipRequest
    | ExtendWindow
    | SetCheckOutcome
    | ConfirmAspect
    | Escalate
    | ReviewVerdict,
    Field(discriminator="act"),
]

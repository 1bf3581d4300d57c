"""User feedback on a verdict. Text is redacted and truncated during validation."""

from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field, model_validator

from ruleout.model.alert import Name, OptionalName, OptionalText
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.hypothesis import Cause
from ruleout.model.mechanisms import MechanismId

MAX_CLUE_COUNT = 20
MINUTES_PER_YEAR = 365 * 24 * 60


class Judgement(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    """Wrong, and the true cause is not known."""
    CORRECTED = "corrected"
    FALSE_ALARM = "false_alarm"
    """Nothing was wrong with the system."""


class RatingAspect(StrEnum):
    OVERALL = "overall"
    ACCURACY = "accuracy"
    CLARITY = "clarity"
    SPEED = "speed"


class FeedbackFields(FrozenModel):
    judgement: Judgement | None = Field(None, description="May be left out when `component` is given.")
    component: OptionalName = Field(None, description="The true cause.")
    mechanism: MechanismId | None = None
    fix: OptionalText = None
    fix_worked: bool | None = Field(None, description="Without `fix`, this is about the last fix that was named.")
    minutes_to_resolve: float | None = Field(None, ge=0, le=MINUTES_PER_YEAR)
    ratings: dict[RatingAspect, Annotated[int, Field(ge=1, le=5)]] = {}  # noqa: RUF012  (pydantic copies defaults)
    missed_clues: tuple[Name, ...] = Field((), max_length=MAX_CLUE_COUNT)
    reason: OptionalText = Field(None, description="Why you chose this cause or hypothesis.")


class NewFeedback(FeedbackFields, extra="forbid"):
    """Feedback to submit. Partial submissions accumulate, and the latest cause takes precedence."""

    revision: int | None = Field(None, ge=1, description="Of the verdict that was read. A newer one is not judged.")

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if not self.model_dump(exclude={"revision"}, exclude_defaults=True):
            raise ValueError("give a judgement, the true cause, a fix, a rating, a missed clue or a reason")
        if not self.component and (self.mechanism or self.judgement is Judgement.CORRECTED):
            raise ValueError("name the component that was the cause")
        if self.component and self.judgement is Judgement.FALSE_ALARM:
            raise ValueError("a false alarm has no cause")
        return self


class Feedback(FeedbackFields):
    """Stored feedback. With `right` or `corrected`, `component` and `mechanism` are the confirmed cause."""

    by: str
    at: UtcDatetime

    @property
    def cause(self) -> Cause | None:
        if self.component is None:
            return None
        return Cause(component=self.component, mechanism=self.mechanism or MechanismId.OTHER)

"""The time window, request budget and timeout of one investigation's queries to live sources."""

from pydantic import Field, PositiveFloat, PositiveInt

from ruleout.clock import SECONDS_PER_WEEK
from ruleout.model.base import FrozenModel


class QuerySettings(FrozenModel, extra="forbid"):
    seconds_before: float = Field(3600, gt=0, le=SECONDS_PER_WEEK)
    """The window's length before the alert. It contains the baseline and the fault's onset."""
    seconds_after: float = Field(900, ge=0, le=SECONDS_PER_WEEK)
    """The window's length after the alert, capped at the current time."""
    change_seconds: float = Field(6 * 3600, gt=0, le=SECONDS_PER_WEEK)
    """How long before the alert a change is still considered."""
    budget: PositiveInt = 400
    """The maximum request count per source, including retries."""
    timeout_seconds: PositiveFloat = Field(default=15, alias="patience")
    """The timeout of one query. A source that exceeds it is not queried again in that investigation."""

"""Next steps and data requirements of one hypothesis. Ruleout never runs these commands."""

from enum import StrEnum

from ruleout.model.base import FrozenModel
from ruleout.model.incident import DataKind


class Risk(StrEnum):
    NONE = "none"
    """Read-only."""
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class NextStep(FrozenModel):
    text: str
    command: str | None = None
    """A POSIX shell command with every name quoted. The user must set its uppercase `$VARIABLES`."""
    risk: Risk = Risk.NONE
    way_back: str = "Nothing to undo: it only reads."
    undo: str | None = None
    """The command that performs the rollback described in `way_back`."""


class DataRequirement(FrozenModel):
    """Data that a check lacks."""

    kind: DataKind
    component: str
    what: str
    """A description such as "the logs of cart"."""
    command: str
    """A read-only command whose output can be supplied unmodified."""
    why: str
    decisive: bool
    """Whether the hypothesis stays tentative without it."""

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.component}"

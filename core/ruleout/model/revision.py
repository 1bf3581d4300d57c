"""The history of an investigation: its revisions, its re-analyses and its merges."""

from enum import StrEnum

from ruleout.model.base import FrozenModel
from ruleout.model.hypothesis import Cause
from ruleout.model.incident import Incident


class ReanalysisReason(StrEnum):
    REFIRED = "refired"
    HIGHER_SEVERITY = "higher_severity"
    NEW_RULE = "new_rule"
    LATER_ALERT = "later_alert"
    """A known rule fired for another target, long after the alert that was analyzed."""

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


_DESCRIPTIONS = {
    ReanalysisReason.REFIRED: "an alert fired again",
    ReanalysisReason.HIGHER_SEVERITY: "the severity rose",
    ReanalysisReason.NEW_RULE: "a new kind of alert fired",
    ReanalysisReason.LATER_ALERT: "a later alert fired",
}


class RevisionSummary(FrozenModel):
    revision: int
    root_cause: Cause | None = None
    incident: Incident
    """The alert that this revision analyzed."""
    reanalysis: int = 0
    reason: ReanalysisReason | None = None
    """Set if an alert caused this revision."""
    should_notify: bool = True
    """False if a re-analysis found the same root cause again."""
    round: int
    is_voted: bool = False
    """With `round`, identifies the entry of the event log that holds the full verdict."""


class MergeTarget(FrozenModel):
    """The primary investigation of an incident, which is listed and notified in place of those merged into it."""

    id: str
    service: str | None = None

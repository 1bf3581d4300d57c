"""The short form of an investigation."""

from typing import Self

from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.revision import MergeTarget
from ruleout.model.verdict import Result, RootCause, Status


class InvestigationSummary(FrozenModel):
    """The list item for an investigation."""

    id: str
    title: str
    status: Status
    created_at: UtcDatetime
    service: str | None = None
    """The component that alerted."""
    root_cause: RootCause | None = None

    @classmethod
    def from_result(cls, result: Result) -> Self:
        return cls(**dict(result), service=result.incident.service)


class IndexedSummary(InvestigationSummary):
    """A summary with the fields that a store filters on but does not return."""

    merged_into: MergeTarget | None = None

"""The schema of a playbook, a team's own case type in YAML. Text may reference an identifier as `{name}`."""

from typing import Annotated, Self

from pydantic import Field, StrictBool, model_validator

from ruleout.model.base import FrozenModel
from ruleout.model.mechanisms import MechanismId

MAX_HYPOTHESIS_COUNT = 20
MAX_CALL_COUNT = 10
PLACEHOLDER_PATTERN = r"\{([A-Za-z_][A-Za-z0-9_]*)\}"

Scalar = StrictBool | int | float | str
Text = Annotated[str, Field(min_length=1, max_length=1000)]
Identifier = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class _PlaybookModel(FrozenModel, extra="forbid", allow_inf_nan=False):
    pass


class Expectation(_PlaybookModel):
    """Conditions on a tool result. All that are set must hold."""

    field: str | None = None
    """A JMESPath expression on the tool result. If None, the whole result is tested."""
    equals: Scalar | None = None
    differs_from: Scalar | None = None
    one_of: tuple[Scalar, ...] | None = None
    contains: str | None = None
    above: float | None = None
    below: float | None = None
    empty: bool | None = None

    @model_validator(mode="after")
    def _require_condition(self) -> Self:
        if not self.model_dump(exclude={"field"}, exclude_none=True):
            raise ValueError("give equals, differs_from, one_of, contains, above, below or empty")
        return self


class ToolUse(_PlaybookModel):
    tool: str
    arguments: dict[str, Scalar] = Field(default_factory=dict)


class Enrichment(ToolUse):
    take: dict[Identifier, str] = Field(min_length=1)
    """Maps each new identifier to a JMESPath expression on the tool result."""


class PlannedCheck(ToolUse):
    prediction: Text
    expect: Expectation
    decisive: bool = True


class PlaybookHypothesis(_PlaybookModel):
    component: Annotated[str, Field(pattern=r"^[^{}]{1,100}$")]
    mechanism: MechanismId = MechanismId.OTHER
    claim: Text
    checks: tuple[PlannedCheck, ...] = Field(min_length=1, max_length=MAX_CALL_COUNT)
    action: Text


class Playbook(_PlaybookModel):
    name: Text
    when: str = ""
    """A regular expression that a ticket must match, in addition to every identifier."""
    identifiers: dict[Identifier, str] = Field(min_length=1)
    """Regular expressions, each with one group."""
    enrich: tuple[Enrichment, ...] = Field((), max_length=MAX_CALL_COUNT)
    hypotheses: tuple[PlaybookHypothesis, ...] = Field(min_length=2, max_length=MAX_HYPOTHESIS_COUNT)


class PlaybookAssignment(FrozenModel):
    """A playbook embedded in the investigation, so agents need no file and the log records the version that ran."""

    playbook: Playbook
    identifiers: dict[str, str]

"""Response schemas of an expert and its sub-agents."""

import json
from typing import Annotated

from pydantic import BeforeValidator, Field

from ruleout.llm.responses import ResponseSchema
from ruleout.model.consultation import RemediationType
from ruleout.model.mechanisms import MechanismId

MAX_TEST_COUNT = 2


class ToolTest(ResponseSchema):
    tool: str
    arguments: Annotated[
        str, BeforeValidator(lambda value: json.dumps(value) if isinstance(value, dict) else value)
    ] = "{}"
    """A JSON string, because a strict schema does not allow free-form objects."""
    expect: str


class Probe(ResponseSchema):
    belief: float = Field(ge=0, le=1)
    test: ToolTest | None


class Proposal(ResponseSchema):
    component: str | None
    mechanism: MechanismId = MechanismId.OTHER
    explanation: str = ""
    evidence: tuple[str, ...] = ()
    tests: tuple[ToolTest, ...] = ()
    move: RemediationType = RemediationType.INVESTIGATE
    fix: str = ""
    command: str | None = None
    confidence: float | None = None

"""Compare a tool result with a playbook's expectation. Missing information never refutes it."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import suppress

import jmespath
from jmespath.exceptions import JMESPathError

from ruleout.model.hypothesis import Outcome
from ruleout.model.playbook import Expectation
from ruleout.ports.tools import QueryStatus, ToolResult

MAX_VALUE_LENGTH = 200


def extract_field(tool_result: ToolResult, path: str | None) -> object:
    """Return the value at the JMESPath `path` in `tool_result`, or None if there is none."""
    try:
        document = json.loads(tool_result.text)
    except (ValueError, RecursionError):
        return None if path else tool_result.text
    with suppress(JMESPathError, TypeError):
        return jmespath.search(path or "@", document)
    return None


def format_value(value: object) -> str:
    """Format `value` as text for comparison, because APIs differ on whether 4471 is a number or a string."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def evaluate_expectation(
    tool_result: ToolResult, expectation: Expectation, render_template: Callable[[str], str]
) -> tuple[Outcome, str]:
    value, subject = extract_field(tool_result, expectation.field), expectation.field or "the reply"
    finding = f"{subject} is {'absent' if value in (None, '') else format_value(value)[:MAX_VALUE_LENGTH]}"
    results = list(_evaluate_conditions(value, expectation, render_template))
    if tool_result.ending is QueryStatus.PARTIAL and not (expectation.contains and all(results)):
        return Outcome.INCONCLUSIVE, "only a part of the reply could be read"
    if tool_result.ending is QueryStatus.EMPTY and value in (None, ""):
        # The source reports that the record does not exist, so every other condition is false.
        expects_only_absence = expectation.empty is True and len(results) == 1
        return Outcome.HELD if expects_only_absence else Outcome.REFUTED, "there is no such record"
    if expectation.field and extract_field(tool_result, "@") is None:
        return Outcome.INCONCLUSIVE, "the reply is not JSON"
    if False in results:
        return Outcome.REFUTED, finding
    return Outcome.INCONCLUSIVE if None in results else Outcome.HELD, finding


def _evaluate_conditions(
    value: object, expectation: Expectation, render_template: Callable[[str], str]
) -> Iterator[bool | None]:
    def is_equal(expected: object) -> bool:
        return format_value(value).casefold() == render_template(format_value(expected)).casefold()

    is_absent, number = value is None, _parse_number(value)
    if expectation.empty is not None:
        yield (value in (None, "", [], {})) is expectation.empty
    if expectation.equals is not None:
        yield None if is_absent else is_equal(expectation.equals)
    if expectation.differs_from is not None:
        yield None if is_absent else not is_equal(expectation.differs_from)
    if expectation.one_of is not None:
        yield None if is_absent else any(map(is_equal, expectation.one_of))
    if expectation.contains is not None:
        yield None if is_absent else render_template(expectation.contains).casefold() in format_value(value).casefold()
    if expectation.above is not None:
        yield None if number is None else number > expectation.above
    if expectation.below is not None:
        yield None if number is None else number < expectation.below


def _parse_number(value: object) -> float | None:
    with suppress(ValueError):
        return None if math.isnan(number := float(format_value(value))) else number
    return None

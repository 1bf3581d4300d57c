"""Replace failure values with placeholders during grouping, so that masking does not merge them with successes."""

import re
from typing import NamedTuple

# Unicode reserves noncharacters for internal use. The private use area is unsuitable: icon fonts put it in logs.
_FIRST_NONCHARACTER = 0xFDD0
FAILURE_PLACEHOLDERS = {
    value: chr(_FIRST_NONCHARACTER + index)
    for index, value in enumerate(("5xx", "429", "401", "403", "non-zero", "false"))
}


class StatusCodeRule(NamedTuple):
    """Patterns for one syntax in which lines contain an HTTP status or an exit code."""

    masked_pattern: re.Pattern[bytes]
    """Matches the code in a digit-masked line."""
    failure_pattern: re.Pattern[str]
    default_value: str

    def substitute_placeholder(self, match: re.Match[str]) -> str:
        return match[1] + FAILURE_PLACEHOLDERS[match[2] or self.default_value]


def _create_code_rule(prefix: str, failure_pattern: str, default_value: str) -> StatusCodeRule:
    return StatusCodeRule(
        re.compile(f"{prefix}0".encode()), re.compile(rf"({prefix})(?:{failure_pattern})\b", re.ASCII), default_value
    )


# Each starts with a literal, which `re` can skip to; "tatus" matches both "status" and "Status".
_STATUS_PREFIX_PATTERNS = (
    r'HTTP/?[0-9.]+"? ',
    r'tatus(?:_?[Cc]ode)?"?[=: ] ?"?',
    r'response_code"?[=:] ?"?',
    r"\[GIN\][^|\n]{0,40}\| ",
)
_EXIT_PREFIX_PATTERN = (
    "with (?:(?<=exited with )|(?<=exiting with )|(?<=terminated with ))(?:exit )?(?:code|status):? ?"
)
STATUS_CODE_RULES = (
    _create_code_rule(_EXIT_PREFIX_PATTERN, "()[1-9][0-9]*", "non-zero"),
    *(_create_code_rule(prefix, "5[01][0-9]|(429|401|403)", "5xx") for prefix in _STATUS_PREFIX_PATTERNS),
)

"""Patterns for quotes, assignments and values, which several rule sets share."""

from ruleout.redaction.rule import GUARD, RedactionRule

QUOTE_PATTERN = r"""\\{0,7}["']"""
ASSIGN_PATTERN = rf"(?:{QUOTE_PATTERN})?\]?[ \t]*(?:=>|:=|[:=])[ \t]*"
VALUE_START_PATTERN = rf"{ASSIGN_PATTERN}\[?(?:b?{QUOTE_PATTERN})?"
"""Matches from the end of a name to the start of its value, which may be quoted or the first item of a list."""

_CHARACTER_PATTERN = rf"""[^\s"\\{GUARD}]"""
UNQUOTED_PATTERN = (
    rf"""(?:[^\s"'\\=>{{\[{GUARD}](?:{_CHARACTER_PATTERN}|\\[^\s"nrt\\])*)?[^\s"'\\,;)}}\]\[{{=>|{GUARD}]=*"""
)
PLACEHOLDER_PATTERN = (
    r"(?:true|false|yes|no|null|none|nil|undefined|<nil>|<none>|\*+|\$\{\w+\}|\$\(\w+\)|\[redacted(?::\d+)?\])"
)
PROSE_PATTERN = (
    "a|an|the|is|was|not|no|must|cannot|can't|could|does|has|failed|failure|unable|error|invalid|incorrect|wrong"
    "|missing|empty|required|expired|unknown|unexpected|unauthorized|forbidden|denied|permission|access|connection"
    "|context|timeout|timed|dial|read|open|get|post|rpc|authentication|too|bad|field|value"
    "|eof|mismatch|unsupported|malformed"
)
"""Matches the words that begin an error message."""
_WORD_PATTERN = r"(?:[A-Z]?[a-z]{1,16}(?:[A-Z][a-z]{2,16}){0,6}|[A-Z]{1,16})"
READABLE_PATTERN = rf"(?-i:{_WORD_PATTERN}(?:[_./-](?:{_WORD_PATTERN}\d{{0,2}}|\d{{1,5}})){{0,8}})"
"""Matches an identifier made of words, such as `NOT_FOUND`, `AccessDenied` or `cart-v2`, but no random string."""

_QUOTED_PATTERNS = (
    ('"', rf'(?:[^"\\\n{GUARD}]|\\.)(?:[^"\\\n]|\\.)*'),
    (r'\\+"', rf'(?:[^"\\\n{GUARD}]|\\+[^"\\])(?:[^"\\\n]|\\\\\\"|\\+[^"\\])*'),
    ("'", rf"[^'\n{GUARD}][^'\n]*"),
)


def build_quoted_value_rules(prefix: str, hints: tuple[str, ...]) -> list[RedactionRule]:
    """Return the rules that mask a string after `prefix`, in double, escaped double or single quotes."""
    return [RedactionRule(hints, prefix + quote, value) for quote, value in _QUOTED_PATTERNS]

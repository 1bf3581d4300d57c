"""Mask the parts of a line whose syntax marks them as variable. A masked part is `0`; no other digit remains."""

import re
from collections import defaultdict
from collections.abc import Iterable
from string import ascii_letters

from ruleout_agents.features.logs.failure_codes import FAILURE_PLACEHOLDERS

VARIABLE_MASK = "0"
# Masked text beyond this length is payload and does not distinguish patterns.
_MAX_LINE_LENGTH = 900
# A key with this many distinct values holds an identifier; with fewer, it probably holds a state.
_MIN_VARIABLE_CARDINALITY = 5

MaskingRule = tuple[re.Pattern[str], str]


def _compile_rules(replacement: str, *patterns: str) -> list[MaskingRule]:
    return [(re.compile(pattern, re.ASCII), replacement) for pattern in patterns]


# In the joined masked lines,
#  ends a record and \r ends a line within a record.
_REST_OF_LINE_PATTERN = r"[^\r\n]*"
_STACK_FRAME_PATTERN = (
    rf"\r\r?+[ \t]*+(?:(?:at|goroutine|created by|\.\.\.) {_REST_OF_LINE_PATTERN}|File "
    rf'"{_REST_OF_LINE_PATTERN}(?:\r\r?[ \t]*[a-z_]+[ (]{_REST_OF_LINE_PATTERN})?'
    rf"|(?:[^ \r\n(]++\({_REST_OF_LINE_PATTERN}\)|[^ \r\n]*(?:\.go|0):0(?: \+0)?)(?![^\r\n])|[~^]+)"
)
_WEEKDAY_PATTERN = "Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_MONTH_PATTERN = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_UNIT_PATTERN = r"(?:[KMGTkmg]i?[Bb]|B|[mnu]s|secs?|AM|PM|UTC|GMT|[A-Z]{1,2}[SD]T|CET)"
_DOMAIN_PATTERN = (
    "com|net|org|edu|gov|io|local|internal|svc|au|br|ca|ch|cn|de|es|eu|fr|hk|jp|kr|nl|pl|ru|se|tv|tw|uk|us"
)
_PACKAGE_PATTERN = r"(?<=\b(?:com|org|net)\.)[a-z_]++"
_URL_PATTERN = r"""(?:[^ \t\r\n"'<>)]*[A-Za-z0/=])?"""
_WINDOWS_PATH_PATTERN = r"""(?<=\b[A-Za-z]:)[0\\][^ \t\r\n,"']*"""
_MAC_OR_IPV6_PATTERN = r":?[0a-fA-F]{1,4}+(?::++[0a-fA-F]{1,4}+){2,}\b"
_ITEM_PATTERN = r"""['"]?[A-Za-z0_.-]+['"]?"""
_SUCCESS_KEY_PATTERNS = ("ucce(?:ss|eded)", "ealthy", 'ok(?<=[ "]ok)')

# Each pattern starts with a literal and uses a lookbehind, so that `re` can skip to the literal, which is much faster.
# Inserting a `0` into a word suffices, since the whole word is masked afterwards.
_VALUE_RULES = (
    *_compile_rules("", _STACK_FRAME_PATTERN),
    *_compile_rules(
        rf"\1{FAILURE_PLACEHOLDERS['false']}", *(f'({key}"? ?[=:] ?)false' for key in _SUCCESS_KEY_PATTERNS)
    ),
    *_compile_rules('"0"', r'"0 \([^"\n]*"'),  # a user agent
    *_compile_rules(":0", f"://{_URL_PATTERN}"),
    *_compile_rules(
        VARIABLE_MASK,
        f"https?:0{_URL_PATTERN}",
        r'\?(?<=[\w/]\?)\w[^ \t\r\n"]*',  # a query string
        r"/(?:(?<!\w/)[A-Za-z_.~%+-]|[A-Za-z_.-]+/[A-Za-z_.-]|\.[A-Za-z_])",  # a path
        f":(?:{_WINDOWS_PATH_PATTERN}|{_MAC_OR_IPV6_PATTERN})",
        r"@(?<=\w@)[A-Za-z]",  # an email address
        # A host or a package, but not the start of a class name such as java.net.ConnectException
        rf"\.(?<=[a-z]\.)(?:[A-Za-z-]++(?=:0)|(?:{_DOMAIN_PATTERN}|{_PACKAGE_PATTERN})(?:\.[a-z_-]+){{0,12}}+(?!\.?[\w=-]))",
        r"-\[0[^\[\]A-Za-z\n]*\]",  # a range of hosts
        "ffff",
        "FFFF",
        rf"0 {_UNIT_PATTERN}\b",
        *(rf"{word}(?<!\w{word})\b" for word in ("true", "false", "null", "nil", "True", "False", "None")),
    ),
)
_TOKEN_CHAR_PATTERN = r"[A-Za-z0_+~$%/\\@-]"
_VARIABLE_SUFFIX_PATTERN = re.compile(rf"0(?:\.*+{_TOKEN_CHAR_PATTERN}++)++")
# `re` only extends a match forwards, so these rules run on reversed text: day and month names, and word prefixes.
_VARIABLE_PREFIX_RULES = _compile_rules(
    VARIABLE_MASK,
    rf"0 ++(?:(?:{_MONTH_PATTERN[::-1]})(?: 0)? +,?)?(?:{_WEEKDAY_PATTERN[::-1]}|{_MONTH_PATTERN[::-1]})\b",
    rf"0(?:\.++|{_TOKEN_CHAR_PATTERN}++)++",
)
_LIST_RULES = (
    *_compile_rules("[0]", rf"\[{_ITEM_PATTERN}(?:, ?{_ITEM_PATTERN})+\]"),
    *_compile_rules("=[0]", rf"=\[(?:{_ITEM_PATTERN}(?: {_ITEM_PATTERN})*)?\]"),
)
_WORD_PATTERN = "[A-Za-z][A-Za-z_.-]*+"
_NAMED_VALUE_PATTERNS = [
    re.compile(f"({delimiter})({_WORD_PATTERN})")
    for delimiter in (f'=(?:"(?={_WORD_PATTERN}"))?', f'": ?"(?={_WORD_PATTERN}")')
]
_KEY_CHARS = ascii_letters + "_."
# These keys describe the event, so their values are not masked, however many there are.
OUTCOME_KEYS = (
    *("msg", "message", "event", "action", "type", "level", "lvl", "severity"),
    *("err", "error", "exception", "reason", "cause", "status", "state", "result", "code"),
)


def mask_variables(masked_lines: str) -> list[str]:
    """Return each of `masked_lines` with ids, times, sizes, paths, addresses and lists masked, and without stack
    frames.
    """
    text = _VARIABLE_SUFFIX_PATTERN.sub(VARIABLE_MASK, _apply_rules(_VALUE_RULES, masked_lines))
    text = _apply_rules(_LIST_RULES, _apply_rules(_VARIABLE_PREFIX_RULES, text[::-1])[::-1])
    for pattern in _NAMED_VALUE_PATTERNS:
        text = _mask_named_values(pattern.split(text))
    return [
        line if len(line) <= _MAX_LINE_LENGTH else line[:_MAX_LINE_LENGTH].rstrip(ascii_letters + "_") + VARIABLE_MASK
        for line in text.split("\n")[:-1]
    ]


def _apply_rules(rules: Iterable[MaskingRule], text: str) -> str:
    for pattern, replacement in rules:
        text = pattern.sub(replacement, text)
    return text


def _mask_named_values(parts: list[str]) -> str:
    """Join `parts`, masking the values of high-cardinality keys.

    `parts` repeats three items: the text up to the end of a key, the delimiter, and the value.
    """
    indexes_by_prefix = defaultdict(list)
    indexes_by_key: defaultdict[str, list[int]] = defaultdict(list)
    for index in range(2, len(parts), 3):
        indexes_by_prefix[parts[index - 2]].append(index)
    for prefix, indexes in indexes_by_prefix.items():
        indexes_by_key[prefix[len(prefix.rstrip(_KEY_CHARS)) :]] += indexes
    for key, indexes in indexes_by_key.items():
        if (
            key
            and len({parts[index] for index in indexes}) >= _MIN_VARIABLE_CARDINALITY
            and not key.lower().endswith(OUTCOME_KEYS)
        ):
            for index in indexes:
                parts[index] = VARIABLE_MASK
    return "".join(parts)

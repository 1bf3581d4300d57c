"""Rules for credentials in HTTP headers and cookies, written as text, JSON, tuples or lists."""

import re

from ruleout.redaction.rule import GUARD, MaskFunction, RedactionRule, RuleSet, build_exemption
from ruleout.redaction.rules.syntax import ASSIGN_PATTERN, QUOTE_PATTERN, VALUE_START_PATTERN

_SCHEME_PATTERN = r"(?:basic|bearer|token|api-?key|key|negotiate|ntlm|splunk|bot|ssws|geniekey|dpop|sharedkey)"
_NEXT_ITEM_PATTERN = rf"{QUOTE_PATTERN}, ?(?:(?:{QUOTE_PATTERN})?values?{ASSIGN_PATTERN}\[?)?b?{QUOTE_PATTERN}"
"""Matches from the end of a header's name to the start of its value, in a tuple, a list or a name-value object."""
_HEADER_VALUE_START_PATTERN = rf"(?:{_NEXT_ITEM_PATTERN}|\s+value: ['\"]?|{VALUE_START_PATTERN})"
_COOKIE_ATTRIBUTE_PATTERN = r"(?i)name|domain|path|expires|max-?age|samesite"


def build_header_rule_set() -> RuleSet:
    authorization = f"authorization{_HEADER_VALUE_START_PATTERN}"
    key_header = r"\b(?:x-[\w-]{0,30}(?:key|token|secret|auth)|api-?key|[a-z-]{1,30}-(?:token|api-key))"
    key_hints = tuple(word + quote for word in ("key", "token", "secret", "auth") for quote in "\"'\\")
    rules = (
        RedactionRule(("authorization",), rf"{authorization}{_SCHEME_PATTERN}(?: +|%20)", r"[\w.~+/=:-]+"),
        RedactionRule(("authorization",), authorization, r"[a-z]{0,40}[0-9][\w.~+/=-]{11,}"),
        RedactionRule(("digest ",), rf"\bdigest username=.{{0,400}}?\bresponse=(?:{QUOTE_PATTERN})?", r"\w+"),
        RedactionRule(
            ("bearer ", "bearer%20"), r"\bbearer(?: +|%20)", r"[a-z]{0,40}[0-9._~+/-][\w.~+/-]{5,}=*|[a-z]{20,}"
        ),
        # In a list of header names, the next item is another name.
        build_exemption(
            key_header + _NEXT_ITEM_PATTERN, rf"(?-i:[A-Z]?[a-z]*(?:-[A-Za-z][a-z]*)*){QUOTE_PATTERN}", key_hints
        ),
        RedactionRule(key_hints, key_header + _NEXT_ITEM_PATTERN, rf"""[^\s"'\\\[{GUARD}][^\s"'\\]*"""),
        RedactionRule(
            ("cookie",),
            rf"(?:cookies?(?:{_HEADER_VALUE_START_PATTERN}| ['\"]?))[\w.-]{{1,64}}=",
            r"""[^\s"'\\\[\]][^\s"'\\\]]*(?: [\w.-]+=[^\s"'\\\]]*)*""",
        ),
        RedactionRule(
            ("curl",), r"\bcurl .{0,200}?-b ['\"]?[\w.-]{1,64}=", r"""[^\s"'\\\[][^\s"'\\]*(?: [\w.-]+=[^\s"'\\]*)*"""
        ),
        RedactionRule(
            ("cookie",), rf"cookies?{ASSIGN_PATTERN}", r"\[?\{[^}]*(?:\}, ?\{[^}]*)*", rewrite=_mask_cookie_values
        ),
    )
    return RuleSet(rules)


def _mask_cookie_values(match: re.Match[str], mask: MaskFunction) -> str:
    """Mask the values in an object of cookies by name, or in a list of cookie objects."""

    def mask_value(field: re.Match[str]) -> str:
        is_attribute = re.fullmatch(_COOKIE_ATTRIBUTE_PATTERN, field["name"])
        return field[0] if is_attribute else field["start"] + mask(field["value"])

    field_pattern = rf"""(?P<start>(?P<name>[\w.-]{{1,64}}){ASSIGN_PATTERN}{QUOTE_PATTERN})(?P<value>[^"'\\]+)"""
    return re.sub(field_pattern, mask_value, match[2])

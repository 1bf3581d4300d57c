"""Apply the rules to one string, with Python's regex engine."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from ruleout.redaction.names import is_secret_name
from ruleout.redaction.rule import GUARD, MASK, MaskFunction, RedactionRule, RuleSet
from ruleout.redaction.rules import list_hints, load_rule_sets, load_secret_rule_sets

_MASKED_PATTERN = re.compile(r"\[redacted(?::\d+)?\]")
_MAX_FIELD_VALUE_LENGTH = 500


def get_plain_mask(_value: str) -> str:
    return MASK


def redact(text: str, mask: MaskFunction = get_plain_mask) -> str:
    """Return `text` with each secret and each item of personal data replaced by `mask(value)`."""
    return _apply_rule_sets(load_rule_sets(), text, mask)


def redact_secrets(text: str) -> str:
    """Return `text` without secrets. Use it for an id or an account name, which must stay distinct from others."""
    return _apply_rule_sets(load_secret_rule_sets(), text, get_plain_mask)


def is_sensitive_field(name: str, value: str) -> bool:
    """Return whether `name` marks the whole of `value` as a secret or personal data, as `phone` does for a number."""
    if not can_be_sensitive_field(name):
        return False
    return is_secret_name(name) or (len(value) <= _MAX_FIELD_VALUE_LENGTH and _is_masked_in_assignment(name, value))


@lru_cache(maxsize=4096)
def can_be_sensitive_field(name: str) -> bool:
    """Return whether `is_sensitive_field` can be true for `name`. It is false for most names, whatever the value."""
    return is_secret_name(name) or bool(_find_hints(f"{name}="))


@lru_cache(maxsize=4096)
def _is_masked_in_assignment(name: str, value: str) -> bool:
    return redact(f'{name}="{value}"') == f'{name}="{MASK}"'


def _find_hints(text: str) -> set[str]:
    lowercase_text = text.lower()
    return {hint for hint in list_hints() if hint in lowercase_text}


def _apply_rule_sets(rule_sets: Iterable[RuleSet], text: str, mask: MaskFunction) -> str:
    hints = _find_hints(text)
    for rule_set in rule_sets:
        if not rule_set.hints or not hints.isdisjoint(rule_set.hints):
            text = apply_rule_set(rule_set, hints, text, mask)
    return text


def apply_rule_set(rule_set: RuleSet, hints: set[str], text: str, mask: MaskFunction = get_plain_mask) -> str:
    """Apply to `text` the rules of `rule_set` that `hints` select."""
    if rule_set.prefilter and not _compile_pattern(rule_set.prefilter).search(text):
        return text
    for rule in rule_set.select_rules(hints):
        text = apply_rule(rule, text, mask)
    return text.replace(GUARD, "")


def apply_rule(rule: RedactionRule, text: str, mask: MaskFunction = get_plain_mask) -> str:
    def mask_once(value: str) -> str:
        value = value.replace(GUARD, "")
        return value if not value or _MASKED_PATTERN.fullmatch(value) else mask(value)

    def replace_match(match: re.Match[str]) -> str:
        if rule.rewrite:
            return match[1] + rule.rewrite(match, mask_once) + match[3]
        return match[1] + rule.replacement.replace(MASK, mask_once(match[2])) + match[3]

    return _compile_pattern(rule.pattern).sub(replace_match, text)


@cache
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace(r"\z", r"\Z"), re.ASCII)

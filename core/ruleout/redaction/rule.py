"""The types of redaction rules.

A rule runs on two regex engines: Python's for a string and that of polars for a column. The latter has no look-around,
so an exemption inserts GUARD next to a value that must stay, and no later pattern of its rule set matches across it.
Python's engine backtracks: to keep matching linear, bound every repetition that can fail after it has consumed text.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

MASK = "[redacted]"
GUARD = "\ufdd0"  # Unicode reserves it for a program's internal use.

MaskFunction = Callable[[str], str]
"""Returns the replacement for one sensitive value."""


@dataclass(frozen=True)
class RedactionRule:
    """Replaces `secret` where it occurs between `prefix` and `suffix`, which are case-insensitive patterns."""

    hints: tuple[str, ...]
    """Lowercase substrings, one of which the text must contain. If there are none, all text is searched."""
    prefix: str
    secret: str
    suffix: str = ""
    replacement: str = MASK
    rewrite: Callable[[re.Match[str], MaskFunction], str] | None = None
    """Returns the replacement for group 2 of a match, for a decision that no pattern can make, such as a checksum."""

    @cached_property
    def pattern(self) -> str:
        return f"(?i)({self.prefix})({self.secret})({self.suffix})"


@dataclass(frozen=True)
class RuleSet:
    """Rules that apply in order and share their exemptions."""

    rules: tuple[RedactionRule, ...]
    prefilter: str | None = None
    """A pattern that is cheaper than the rules. Text that does not match it skips them all."""

    @cached_property
    def hints(self) -> frozenset[str]:
        return frozenset(hint for rule in self.rules for hint in rule.hints)

    def select_rules(self, hints: set[str]) -> list[RedactionRule]:
        """Return the rules that can match a text that contains only `hints`."""
        return [rule for rule in self.rules if not rule.hints or not hints.isdisjoint(rule.hints)]


def build_exemption(prefix: str, text: str, hints: tuple[str, ...]) -> RedactionRule:
    """Return a rule that inserts GUARD between `prefix` and `text`."""
    return RedactionRule(hints, prefix, "", text, GUARD)


def build_validated_rule(
    hints: tuple[str, ...], prefix: str, secret: str, is_sensitive: Callable[[re.Match[str]], bool]
) -> RedactionRule:
    """Return a rule that masks `secret` only in the matches for which `is_sensitive` is true."""
    return RedactionRule(
        hints, prefix, secret, rewrite=lambda match, mask: mask(match[2]) if is_sensitive(match) else match[2]
    )


def get_preceding_text(match: re.Match[str], max_length: int) -> str:
    """Return up to `max_length` characters before the secret of `match`."""
    return match.string[max(0, match.start(2) - max_length) : match.start(2)]


def get_following_text(match: re.Match[str], max_length: int) -> str:
    """Return up to `max_length` characters after the secret of `match`."""
    return match.string[match.end(2) : match.end(2) + max_length]

"""Classify log lines as vendor-neutral signals."""

import polars as pl

from ruleout.model.signals import Signal
from ruleout_agents.features.logs.signal_patterns import (
    FAILURE_PATTERNS,
    FALSE_POSITIVE_PATTERN,
    LIFECYCLE_PATTERNS,
    LogRules,
)

LIFECYCLE_SIGNALS = frozenset(signal for signal, _ in LIFECYCLE_PATTERNS)
# The cause is at the start of a record or at the end of its stack trace.
_HEAD_LENGTH, _TAIL_LENGTH = 6000, 2000
# Names in a stack frame, such as `TimeoutError.java` or `raise AuthError`, are code and not events.
_STACK_FRAME_PATTERN = r"\n[ \t]*(?:at [^\n]*|File \"[^\n]*(?:\n    [^\n]*)?)"


def classify_messages(messages: pl.Series, levels: pl.Series | None = None) -> pl.Series:
    """Return the value of the most specific `Signal` for each of `messages`, or null for a routine line."""
    message = pl.col("message").str.replace_all(_STACK_FRAME_PATTERN, "\nat frame(")
    truncated = message.str.head(_HEAD_LENGTH) + "\n" + message.str.tail(_TAIL_LENGTH)
    text = pl.when(message.str.len_bytes() > _HEAD_LENGTH + _TAIL_LENGTH).then(truncated).otherwise(message)
    text = text.str.to_lowercase().str.replace_all(r"[^\n -~]", " ")
    lines = messages.cast(pl.String).to_frame("message").with_columns(level=pl.lit(levels).cast(pl.String))
    lines = lines.with_columns(text.str.replace_all(to_ascii_pattern(FALSE_POSITIVE_PATTERN), " "))
    level_signal = pl.when(pl.col("level").is_in(["error", "fatal"])).then(pl.lit(Signal.ERROR_LOG.value))
    return lines.select(
        signal=pl.coalesce(
            *_build_signal_expressions(FAILURE_PATTERNS), level_signal, *_build_signal_expressions(LIFECYCLE_PATTERNS)
        )
    ).to_series()


def _build_signal_expressions(rules: LogRules) -> list[pl.Expr]:
    message = pl.col("message")
    return [
        pl.when(message.str.contains(to_ascii_pattern(pattern))).then(pl.lit(signal.value)) for signal, pattern in rules
    ]


def to_ascii_pattern(pattern: str) -> str:
    """Return `pattern` with ASCII classes in place of Unicode ones, which take ten times as long to compile."""
    for unicode_class, ascii_class in ((r"\b", r"(?-u:\b)"), (r"\w", "[a-z0-9_]"), (r"\S", "[!-~]"), (r"\s", r"[ \n]")):
        pattern = pattern.replace(unicode_class, ascii_class)
    return pattern

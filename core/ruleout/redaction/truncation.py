"""Truncate text before redacting it, so that the cost is bounded, without exposing part of a secret.

A cut can leave a fragment that no rule matches, such as a URL's password without its `@`. So MARGIN_LENGTH more
characters than needed are redacted, and that many are then dropped from the end of the output, where the fragment is.
"""

import re
from typing import TYPE_CHECKING

from ruleout.redaction import redact

if TYPE_CHECKING:
    import polars as pl

MARGIN_LENGTH = 2048
"""Exceeds the length of any secret that a rule recognizes only by its end."""
ELLIPSIS = "…"

# Configured credentials are masked later by their whole value, so the output must not end inside one.
_PARTIAL_TOKEN_PATTERN = r"([^A-Za-z0-9_+/=.~-])[A-Za-z0-9_+/=.~-]{1,200}$"


def redact_prefix(text: str, max_length: int) -> str:
    """Return at most `max_length` characters from the start of the redacted `text`."""
    window = text[: max_length + MARGIN_LENGTH]
    redacted_text = redact(window)
    if len(window) < len(text):
        redacted_text = redacted_text[:-MARGIN_LENGTH]
    return redacted_text[:max_length]


def truncate_text(text: str, max_length: int) -> str:
    """Return `text` unchanged if it fits `max_length`, else its redacted start and an ellipsis."""
    if len(text) <= max_length:
        return text
    return re.sub(_PARTIAL_TOKEN_PATTERN, r"\1", redact_prefix(text, max_length - 1)) + ELLIPSIS


def truncate_column(column: "pl.Series", max_length: int) -> "pl.Series":
    """Apply `truncate_text` to each row of `column`."""
    import polars as pl  # noqa: PLC0415

    from ruleout.redaction.columns import redact_column  # noqa: PLC0415  # It imports polars.

    if not (column.str.len_bytes() > max_length).any():
        return column
    lengths = column.str.len_chars()
    row_indexes = (lengths > max_length).arg_true()
    if row_indexes.is_empty():
        return column
    window_length = max_length - 1 + MARGIN_LENGTH
    rows = pl.DataFrame(
        {
            "text": redact_column(column.gather(row_indexes).str.head(window_length)),
            "is_cut": lengths.gather(row_indexes) > window_length,
        }
    )
    text = pl.when("is_cut").then(pl.col("text").str.head(-MARGIN_LENGTH)).otherwise("text")
    text = text.str.head(max_length - 1).str.replace(_PARTIAL_TOKEN_PATTERN, "${1}") + ELLIPSIS
    return column.clone().scatter(row_indexes, rows.select(text).to_series())

"""Split text into physical lines, numbered as in an editor."""

from collections.abc import Iterable

import polars as pl

from ruleout_gateway.formats import limits
from ruleout_gateway.formats.truncation import truncate_long_lines

ANSI_ESCAPE_PATTERN = r"\x1b\[[0-9;]*[A-Za-z]"


def split_physical_lines(blocks: Iterable[str]) -> pl.Series:
    """Return the lines of the text in `blocks`, without line breaks and ANSI escape codes, and truncated if very long.

    A carriage return ends a line only if the text contains no line feed.
    """
    parts: list[pl.Series] = []
    pending_parts: list[str] = []
    line_count = 0
    for chunk in truncate_long_lines(blocks):
        complete_lines, line_break, remainder = chunk.rpartition("\n")
        if line_break:
            parts.append(_split_lines("".join([*pending_parts, complete_lines]), "\n", line_count))
            line_count += len(parts[-1])
            pending_parts.clear()
        pending_parts.append(remainder)
    if last_line := "".join(pending_parts):
        parts.append(_split_lines(last_line.removesuffix("\r"), "\n" if parts else "\r", line_count))
    return pl.concat(parts) if parts else pl.Series(dtype=pl.String)


def _split_lines(text: str, line_break: str, previous_line_count: int) -> pl.Series:
    if previous_line_count + len(text) >= limits.MAX_LINE_COUNT:  # Shorter text cannot exceed the limit.
        limits.check_count(previous_line_count + text.count(line_break) + 1, limits.MAX_LINE_COUNT, "lines")
    # Text copied from a web page has no-break spaces.
    lines = pl.Series([text.replace("\xa0", " ")]).str.split(line_break).explode()
    if "\r" in text:
        lines = lines.str.strip_chars_end("\r")
    return lines.str.replace_all(ANSI_ESCAPE_PATTERN, "") if "\x1b" in text else lines

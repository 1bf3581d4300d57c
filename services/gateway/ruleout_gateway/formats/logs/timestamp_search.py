"""Find the timestamp in the header of a plain-text log line.

The patterns are narrower than the parser's grammar, because they must not match other text in a line.
"""

import polars as pl

from ruleout_gateway.formats.logs.fields import extract_from_header
from ruleout_gateway.formats.timestamps.epochs import LOG_EPOCH_PATTERN
from ruleout_gateway.formats.timestamps.syntax import (
    COMPACT_DATE_PATTERN,
    HADOOP_TIMESTAMP_PATTERN,
    LOG_TIME_OF_DAY_PATTERN,
    MONTH_NAMES,
    WEEKDAY_NAMES,
    ZONE_OFFSET_HOURS,
    remove_capture_groups,
)

_ZONE_NAME_PATTERN = "|".join(ZONE_OFFSET_HOURS).upper()
_MONTH_PATTERN = f"(?:{'|'.join(MONTH_NAMES)})[a-z]*"
_WEEKDAY_PATTERN = f"(?:(?:{'|'.join(WEEKDAY_NAMES)}),? )?"
_TIME_PATTERN = (
    rf"{LOG_TIME_OF_DAY_PATTERN}(?:[ \xa0\u202f][AP]M(?-u:\b))?"  # Java 20 and browsers write a narrow space there.
    rf"(?: ?(?:(?:[+-][01]|(?:UTC|GMT)[+-][01]?)[0-9](?::?[0-9]{{2}})?|{_ZONE_NAME_PATTERN})(?-u:\b))?"
)
_FORMAT_PATTERNS = (
    rf"{COMPACT_DATE_PATTERN}(?:[T_-]| - |,? ){_TIME_PATTERN}",
    rf"{_WEEKDAY_PATTERN}[0-9]{{1,2}}[-/ ]{_MONTH_PATTERN}[-/ ][0-9]{{4}}[: ]{_TIME_PATTERN}",
    rf"{_WEEKDAY_PATTERN}{_MONTH_PATTERN} +[0-9]{{1,2}},? [0-9]{{4}},? {_TIME_PATTERN}",
    rf"{_WEEKDAY_PATTERN}{_MONTH_PATTERN} +[0-9]{{1,2}} {_TIME_PATTERN}(?: (?:19|20)[0-9]{{2}}(?-u:\b))?",
    rf"[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.](?:[0-9]{{4}}|[0-9]{{2}}),? {_TIME_PATTERN}",
    rf"[IWEF]?[01][0-9][-.]?[0-3][0-9] {_TIME_PATTERN}",
    rf"{HADOOP_TIMESTAMP_PATTERN}(?-u:\b)",
    # Without a date, periods as delimiters would match version numbers.
    _TIME_PATTERN.replace("[:.]", ":"),
)
TIMESTAMP_PATTERN = remove_capture_groups("|".join(_FORMAT_PATTERNS))

# Only header fields may precede a line's timestamp. A date that follows prose is part of the message.
_HEADER_FIELD_PATTERN = r"(?:[A-Z]+[:,]?|[^ \n]*[0-9\[\]|.-](?:[^ \n]*[^ \n:])?|- [^ \n]+)[ \t]+"
_LEADING_TIMESTAMP_PATTERN = (
    rf"^(?:(?:{_HEADER_FIELD_PATTERN}){{0,4}}?(?:[A-Z]{{4}}\[|[\[(<])?({TIMESTAMP_PATTERN})"
    rf"|\[?({LOG_EPOCH_PATTERN})[\] \t])"
)


def extract_timestamps(lines: pl.Series) -> pl.Series:
    """Return the timestamp text in the header of each plain-text line."""
    return extract_from_header(lines, _LEADING_TIMESTAMP_PATTERN)

"""Extract fields from JSON lines, logfmt lines and the headers of plain-text lines."""

import re
from functools import lru_cache

import polars as pl
from pydantic_core import from_json, to_json

from ruleout.expressions import evaluate_expression
from ruleout.tables import MESSAGE_KEYS

_LEVEL_KEY_PATTERN = (
    r"level|Level|severity|lvl|levelname|level_name|loglevel|LogLevel|log\.level|severity_?[tT]ext|@l|s|PRIORITY"
)
_TIME_KEY_PATTERN = (
    r"time|Time|timestamp|Timestamp|@timestamp|ts|@t|asctime|\$date|datetime|timeMillis|epochSecond|start_time"
    "|__REALTIME_TIMESTAMP|time_local|time_iso8601"
)
# Keys that have a dedicated column, and metadata that logging libraries add to every line.
_match_omitted_key = re.compile(
    rf"{_LEVEL_KEY_PATTERN}|{_TIME_KEY_PATTERN}|instant|t|.*(?:[Tt]race[_.]?[Ii][Dd]|[Ss]pan[_.]?[Ii][Dd]|/trace|traceSampled)"
    r"|endOfBatch|loggerFqcn|threadId|threadPriority|level_value|@version|ecs\.version|pid|v"
).fullmatch

_STRING_CONTENT_PATTERN = r'(?:[^"\\]|\\.)*'
_TIMESTAMP_VALUE_PATTERN = r'(?:"[^"]*[0-9]:[0-9]{2}:[0-9][^"]*"|"?[0-9]{10}[0-9.]*"?)'
_ESCAPE_PATTERN = re.compile(r"\\(.)")
_BATCH_LINE_COUNT = 10_000
_MAX_HEADER_LENGTH = 160

JSON_LINE_PATTERN = r'^[ \t]*\{ ?"'
LOGFMT_LINE_PATTERN = (
    rf'^(?:[A-Za-z_.]+=(?:"{_STRING_CONTENT_PATTERN}"|[^ "]*) +)*(?:level|lvl|severity|time|ts|t|timestamp|msg)=[^ ]'
)

# These fields are extracted by regular expression, so that truncated lines yield them too.
JSON_LEVEL_PATTERN = rf'"(?:{_LEVEL_KEY_PATTERN})": ?"?([A-Za-z0-9]+)'
JSON_TIMESTAMP_PATTERN = rf'"(?:{_TIME_KEY_PATTERN})": ?({_TIMESTAMP_VALUE_PATTERN})'
LOGFMT_LEVEL_PATTERN = r'(?:^| )(?:level|lvl|severity)="?([A-Za-z]+)"?'
LOGFMT_TIMESTAMP_PATTERN = rf"(?:^| )(?:time|ts|t|timestamp)=({_TIMESTAMP_VALUE_PATTERN}|[0-9]{{4}}-[^ ]+)"
TRACE_ID_PATTERN = r'(?:[Tt]race(?:[_.-]?[Ii][Dd]|parent)?"?[=:] ?"?(?:00-)?|/traces/)([0-9A-Fa-f]{16,32})(?-u:\b)'


def extract_from_header(lines: pl.Series, pattern: str) -> pl.Series:
    """Return, for each line, the first group of `pattern` that matches within the line's header."""
    groups = evaluate_expression(
        lines, pl.first().str.head(_MAX_HEADER_LENGTH).str.extract_groups(pattern)
    ).struct.unnest()
    return groups.select(pl.coalesce(pl.all())).to_series()


def unescape_json_strings(text: pl.Series) -> pl.Series:
    """Decode each value as the content of a JSON string. A value with an invalid escape is returned unchanged."""
    row_indexes = text.str.contains("\\", literal=True).arg_true()
    if row_indexes.is_empty():
        return text
    escaped = text.gather(row_indexes)
    return text.clone().scatter(row_indexes, ('"' + escaped + '"').str.json_path_match("$").fill_null(escaped))


def format_json_lines(lines: pl.Series) -> pl.Series:
    """Format each JSON line as its message followed by `key=value` pairs. Invalid JSON is returned unchanged."""
    batches = (lines.slice(start, _BATCH_LINE_COUNT).to_list() for start in range(0, len(lines), _BATCH_LINE_COUNT))
    return pl.concat([pl.Series(lines.name, map(_format_json_line, batch), dtype=pl.String) for batch in batches])


def _format_json_line(line: str) -> str:
    try:
        fields = from_json(line.rstrip(", "))
    except ValueError:
        return line
    message = next((fields.pop(key) for key in MESSAGE_KEYS if isinstance(fields.get(key), str)), "")
    other_fields = " ".join(
        [
            f"{key}={to_json(value).decode()}"
            for key, value in fields.items()
            if value is not None and _should_include_key(key)
        ]
    )
    # Restore the line breaks of a stack trace that is stored in a field.
    return f"{message.strip()} {_ESCAPE_PATTERN.sub(_unescape_whitespace, other_fields)}".strip() or line


@lru_cache(maxsize=1024)
def _should_include_key(key: str) -> bool:
    return not _match_omitted_key(key)


def _unescape_whitespace(escape: re.Match[str]) -> str:
    return {"n": "\n", "t": "\t", "r": ""}.get(escape[1], escape[0])


def format_logfmt_lines(lines: pl.Series) -> pl.Series:
    """Format each logfmt line as its message followed by its other fields."""
    message_pattern = rf'(?:^| )(?:msg|message)=(?:"{_STRING_CONTENT_PATTERN}"|[^ ]*)'
    message = lines.str.extract(message_pattern, 0).str.replace(r'^ ?[a-z]+=(?:"((?s:.*))"$)?', "${1}").fill_null("")
    text = (
        unescape_json_strings(message)
        + " "
        + lines.str.replace(message_pattern, "")
        .str.replace_all(f"{LOGFMT_LEVEL_PATTERN}|{LOGFMT_TIMESTAMP_PATTERN}", "")
        .str.strip_chars()
    )
    text = text.str.strip_chars()
    return text.zip_with(text != "", lines)

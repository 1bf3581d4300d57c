"""Remove the envelope that a container runtime or syslog daemon adds to a log line."""

import polars as pl

from ruleout_gateway.formats.logs.fields import unescape_json_strings
from ruleout_gateway.formats.logs.physical_lines import ANSI_ESCAPE_PATTERN

_RFC3339_PATTERN = r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+(?:Z|[+-][0-9:]{5})"
_BSD_TIMESTAMP_PATTERN = r"[A-Z][a-z]{2} [ 0-9]?[0-9] [0-9:.]{8,}"
_PRIORITY_PATTERN = r"<(?P<priority>[0-9]{1,3})>"
# `kubectl logs --prefix` and `docker compose logs`
_SOURCE_PREFIX_PATTERN = r"^(?:\[pod/[^ \]]+\]|[a-z][a-z0-9_.-]*[-_][0-9]+ +\|)(?: |$)"
_DOCKER_PATTERN = (
    r'^\{"log":"(?P<escaped>(?:[^"\\]|\\.)*)","stream":"(?P<stream>stdout|stderr)",(?:"attrs":\{.*\},)?'
    r'"time":"(?P<timestamp>[^"]*)"\}$'
)
# Outermost first. Each pattern matches only the envelope; `origin` is the syslog host and program.
_ENVELOPE_PATTERNS = (
    _DOCKER_PATTERN,
    rf"^(?P<timestamp>{_RFC3339_PATTERN}) (?P<stream>stdout|stderr) (?P<part>[FP])(?: |$)",
    rf"^{_PRIORITY_PATTERN}1 (?P<timestamp>[^ ]+) (?P<origin>[^ ]+ [^ ]+ [^ ]+) [^ ]+ (?:- ?)?\u{{feff}}?",
    rf"^(?:{_PRIORITY_PATTERN})?(?P<timestamp>{_BSD_TIMESTAMP_PATTERN}) (?P<origin>[^ ]+ [^ :]+):(?: |$)",
    (
        rf"^(?:{_PRIORITY_PATTERN})?(?P<timestamp>{_RFC3339_PATTERN}) "
        rf"(?P<origin>[a-z0-9][^ ]* (?:[^ :\[]+\[[0-9]+\]|kernel)):(?: |$)"
    ),
    rf"^(?P<timestamp>{_RFC3339_PATTERN})(?: |$)",
)
_ENVELOPE_FIELDS = ("timestamp", "stream", "priority", "origin")


def unwrap_envelopes(lines: pl.Series) -> pl.DataFrame:
    """Return each line's `message` and its envelope's `source`, `timestamp`, `stream`, `priority` and `origin`."""
    table = lines.to_frame("message").with_columns(
        pl.col("message").str.replace(_SOURCE_PREFIX_PATTERN, ""),
        **dict.fromkeys(_ENVELOPE_FIELDS, pl.lit(None, pl.String)),
    )
    table = table.with_columns(source=lines.str.extract(_SOURCE_PREFIX_PATTERN, 0))
    for pattern in _ENVELOPE_PATTERNS:
        if table["message"].str.contains(pattern).any():
            table = _strip_envelope(pattern, table)
    return table


def extract_envelope_timestamps(lines: pl.Series) -> pl.Series:
    """Return the timestamp text in the outermost envelope of each of `lines`, or null."""
    line = pl.first().str.replace(_SOURCE_PREFIX_PATTERN, "")
    timestamps = (line.str.extract_groups(pattern).struct.field("timestamp") for pattern in _ENVELOPE_PATTERNS)
    return lines.to_frame().select(pl.coalesce(timestamps)).to_series()


def _strip_envelope(pattern: str, table: pl.DataFrame) -> pl.DataFrame:
    groups = table["message"].str.extract_groups(pattern).struct.unnest()
    table = table.with_columns(
        pl.col("message").str.replace(pattern, ""),
        *(pl.coalesce(name, groups[name]) for name in _ENVELOPE_FIELDS if name in groups.columns),
    )
    if "escaped" in groups.columns:
        text = unescape_json_strings(groups["escaped"])
        message = pl.coalesce(text.str.strip_chars_end("\r\n").str.replace_all(ANSI_ESCAPE_PATTERN, ""), "message")
        # Docker splits a line every 16 KiB, and only the last part ends with a line break.
        return _join_partial_lines(table.with_columns(message=message), ~text.str.ends_with("\n"))
    return _join_partial_lines(table, groups["part"] == "P") if "part" in groups.columns else table


def _join_partial_lines(table: pl.DataFrame, is_partial: pl.Series) -> pl.DataFrame:
    if not is_partial.any():
        return table
    is_line_start = ~pl.col("partial").shift(fill_value=False)
    return (
        table.with_columns(partial=is_partial.fill_null(False))
        .group_by("stream", is_line_start.cum_sum().over("stream"), maintain_order=True)
        .agg(pl.col("message").str.join(""), pl.col("timestamp", "priority", "origin", "source").first())
        .select(table.columns)
    )

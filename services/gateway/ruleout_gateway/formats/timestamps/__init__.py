"""The timestamp parser for tables, logs and command-line options."""

from ruleout_gateway.formats.timestamps.parser import (
    TIME_FORMAT_HINT,
    parse_log_timestamps,
    parse_time,
    parse_time_column,
)

__all__ = ["TIME_FORMAT_HINT", "parse_log_timestamps", "parse_time", "parse_time_column"]

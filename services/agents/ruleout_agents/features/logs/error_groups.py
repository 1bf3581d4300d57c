"""Group the error lines of each component, with the addresses that they name and whether they are ongoing."""

import re
from collections.abc import Mapping

import polars as pl

from ruleout.model.signals import Signal
from ruleout_agents.features.logs.classification import LIFECYCLE_SIGNALS, classify_messages, to_ascii_pattern
from ruleout_agents.features.logs.datastore_patterns import ERROR_KEYWORD_PATTERN, SERVER_SIDE_REJECTION_PATTERN
from ruleout_agents.system.errors import ErrorLogGroup

MAX_ERROR_LINE_COUNT = 2000
"""Only this many of a component's most recent error lines are read."""
MAX_LINE_LENGTH = 3000
MAX_GROUP_COUNT = 200
COMPONENT_RECOVERY_SECONDS, GLOBAL_RECOVERY_SECONDS = 240, 600
"""An error has ended once its component, or respectively any component, has logged this long after it."""
RECOVERY_LINE_FRACTION, RECOVERY_LINE_COUNT = 0.2, 100
"""A connection error ends sooner: once this fraction of the log and this many lines have followed it."""
LOG_START_FRACTION = 1 / 3
"""An error that occurs within this first fraction of a log may have begun before the log."""
TIME_ZONE_STEP_SECONDS = 1800
"""Components log in different time zones, so their times are compared modulo this interval."""
CLOCK_SKEW_SECONDS = 120
DAY_SECONDS = 86400

_ERROR_PATTERN = (
    r"(?i-u)err|exception|fail|fatal|denied|refus|unable|cannot|can't|could not|couldn't|timed? ?out|too many|panic"
    r"|no (?:such|instances|servers|route|space)|read[ _-]?only|in ?use|full|not found|x509|waiting for"
    r"|bad address|out of|expired|exceeded|reserved|blocked|unreachable|not resolve|nxdomain|insufficient"
    f"|(?u:{to_ascii_pattern(ERROR_KEYWORD_PATTERN)})"
)
_STACK_FRAME_PATTERN = r"^\s*at \S+ ?\([^\n]*$"
_STARTUP_PATTERN = (
    r"(?i-u)started [!-~]+ in [0-9.]+ s|ready (?:to accept|for) connections|listening on|startup complete"
)
_DISCOVERY_FAILURE_PATTERN = (
    r"(?i-u)no (?:instances|servers) available for|(?:unable to|could not) find instance for|waiting for [a-z]"
    r"|does not (?:contain an instance|have available server) for"
)
_TIME_OF_DAY_PATTERN = r"(?:^|[ T])([0-9]{2}:[0-9]{2}:[0-9]{2})"
_VARIABLE_PATTERN = r"[0-9a-f]{8}[0-9a-f-]*|[0-9]+"
_ADDRESS_PATTERN = r"(?:[0-9]+\.[0-9]+\.[0-9]+\.[0-9]+|[a-z][a-z0-9]*):[0-9]{2,5}|[a-z][0-9]-[a-z]"
SERVER_REJECTION_PATTERN = re.compile(
    rf'(?i)http/[\d.]+" 40[13]|{SERVER_SIDE_REJECTION_PATTERN}|sshd\['
    r"|tls handshake error from|while ssl handshaking, client"
    r"|(?:incorrect|invalid|wrong) (?:username|email|user name) or password|jwt expired|expiredjwt"
)
"""Matches a server's record of rejecting a client."""
_TRANSIENT_SIGNALS = (Signal.DNS_FAILURE.value, Signal.CONNECTION_FAILURE.value, Signal.TIMEOUT.value)


def group_error_logs(
    logs: pl.DataFrame, source: str, aliases: Mapping[str, str], now: float = 0.0
) -> list[ErrorLogGroup]:
    """Return one group per component and distinct error pattern in `logs`, ordered by last occurrence."""
    message, component_column = pl.col("message"), "component"
    lines = logs.select("time", "component", "message", "level").drop_nulls(["component", "message"])
    if lines["time"].null_count() == 0:
        lines = lines.sort("time", maintain_order=True)
    lines = _add_age_columns(lines.filter(~message.str.contains(_STACK_FRAME_PATTERN)), now)
    lines = lines.with_columns(at=pl.int_range(pl.len()).over(component_column), lines=pl.len().over(component_column))
    last_startup_index = (
        pl.when(message.str.contains(_STARTUP_PATTERN)).then("at").max().over(component_column).fill_null(-1)
    )
    remaining_line_count = pl.col("lines") - pl.col("at")
    has_recovered = (
        (remaining_line_count > RECOVERY_LINE_COUNT)
        & (remaining_line_count > RECOVERY_LINE_FRACTION * pl.col("lines"))
        & (pl.col("since") > 0).fill_null(True)
    )
    has_expired = (pl.col("since") > COMPONENT_RECOVERY_SECONDS) | (
        pl.col("since") + pl.col("quiet") > GLOBAL_RECOVERY_SECONDS
    )
    error_lines = lines.with_columns(
        over=has_expired.fill_null(False), silent=has_recovered, outlived=pl.col("at") < last_startup_index
    )
    is_early = (pl.col("at") <= LOG_START_FRACTION * pl.col("lines")) & (pl.col("since") > GLOBAL_RECOVERY_SECONDS)
    error_lines = error_lines.with_columns(early=is_early.fill_null(False)).filter(message.str.contains(_ERROR_PATTERN))
    error_lines = error_lines.filter(pl.int_range(pl.len(), 0, -1).over(component_column) <= MAX_ERROR_LINE_COUNT)
    truncated_message = message.str.head(MAX_LINE_LENGTH)
    groups = error_lines.group_by(
        component_column,
        wording=truncated_message.str.replace_all(_VARIABLE_PATTERN, "").str.head(400),
        addresses=truncated_message.str.extract_all(_ADDRESS_PATTERN).list.head(2).list.join(" "),
        maintain_order=True,
    ).agg(pl.col("message", "level", "over", "silent", "outlived", "at").last(), pl.col("early").any(), count=pl.len())
    groups = groups.filter(pl.col("at").rank(descending=True).over(component_column) <= MAX_GROUP_COUNT)
    if groups.is_empty():
        return []
    discovery_signal = pl.when(message.str.contains(_DISCOVERY_FAILURE_PATTERN)).then(
        pl.lit(Signal.CONNECTION_FAILURE.value)
    )
    classified_signal = pl.lit(classify_messages(groups["message"], groups["level"]))
    is_generic = classified_signal.is_null() | classified_signal.is_in(
        [Signal.EXCEPTION.value, Signal.ERROR_LOG.value, Signal.UPSTREAM_ERROR.value]
    )
    groups = groups.with_columns(
        signal=pl.when(is_generic).then(pl.coalesce(discovery_signal, classified_signal)).otherwise(classified_signal)
    )
    has_ended = pl.col("over") | pl.col("outlived") | (pl.col("silent") & pl.col("signal").is_in(_TRANSIENT_SIGNALS))
    rows = groups.filter(~pl.col("signal").is_in([signal.value for signal in LIFECYCLE_SIGNALS])).sort(
        component_column, "at"
    )
    rows = rows.select(component_column, "signal", "message", "count", ~has_ended, "outlived", "early")
    return [
        ErrorLogGroup(
            aliases.get(component, component),
            Signal(signal),
            _truncate_record(line),
            count,
            is_ongoing,
            precedes_startup,
            is_early and count > 2,
            source,
        )
        for component, signal, line, count, is_ongoing, precedes_startup, is_early in rows.iter_rows()
    ]


def _add_age_columns(lines: pl.DataFrame, now: float) -> pl.DataFrame:
    """Add, in seconds, `since`, from each line to its log's end, and `quiet`, from there to the latest end."""
    time_of_day = (
        pl.col("message").str.extract(_TIME_OF_DAY_PATTERN).str.to_time("%H:%M:%S", strict=False).to_physical() // 10**9
    )
    has_timestamps = lines["time"].null_count() < lines.height
    lines = lines.with_columns(second=pl.col("time").dt.epoch("s") if has_timestamps else time_of_day)
    timestamp = pl.col("second").forward_fill().over("component")
    last_timestamp = pl.col("second").drop_nulls().last().over("component")
    age_seconds = (
        last_timestamp - timestamp
        if has_timestamps
        else (last_timestamp - timestamp + CLOCK_SKEW_SECONDS) % DAY_SECONDS - CLOCK_SKEW_SECONDS
    )
    idle_seconds = (int(now) + CLOCK_SKEW_SECONDS - last_timestamp) % TIME_ZONE_STEP_SECONDS if now else pl.lit(0)
    return lines.with_columns(since=age_seconds, quiet=idle_seconds - idle_seconds.min())


def _truncate_record(line: str) -> str:
    """Shorten `line` to about MAX_LINE_LENGTH, keeping both ends: the cause is before or after the stack trace."""
    if len(line) <= MAX_LINE_LENGTH:
        return line
    without_frames = "\n".join(part for part in line.splitlines() if not part.lstrip().startswith(("at ", "File ")))
    half_length = MAX_LINE_LENGTH // 2
    return (
        without_frames
        if len(without_frames) <= MAX_LINE_LENGTH
        else f"{without_frames[:half_length]} {without_frames[-half_length:]}"
    )

"""Join the lines of a stack trace or another multi-line record into one row."""

from datetime import timedelta

import polars as pl

# The lines of one record are written at almost the same time.
_MAX_LINE_GAP = timedelta(seconds=1)
# A longer stack trace keeps its head and tail, where Python and Java report the root cause.
_HEAD_LINE_COUNT, _TAIL_LINE_COUNT = 150, 50
# In an ordered table, at least this fraction of rows is in time order, and of frames is adjacent to its trace.
_MIN_ORDERED_RATIO = 0.8

# Indents are optional throughout, as some collectors strip them.
_PYTHON_FILE_PATTERN = r'File "[^"]+", line [0-9]+'
_GO_FILE_PATTERN = r"[^ ]+\.(?:go|s):[0-9]+(?: \+0x[0-9a-f]+)?$"
_FRAME_PATTERN = (
    rf"at (?:[^ ]+ ?\(|(?:async|new) [^ ]+|[^ ]+ \[as |[^ ]+:[0-9]+)|{_PYTHON_FILE_PATTERN}|{_GO_FILE_PATTERN}"
)
_CHAINED_EXCEPTION_PATTERN = "During handling of the above exception|The above exception was the direct cause"
_CONTINUATION_PATTERN = (
    r"Caused by: |Suppressed: |\.\.\. [0-9]+ (?:more|common frames)|---> |--- End of |goroutine [0-9]+ .*\]:$"
    rf"|created by [^ ]+\.|\[signal SIG|exit status [0-9]+$|Node\.js "
    rf"v[0-9.]+$|\[Previous line repeated|{_CHAINED_EXCEPTION_PATTERN}"
    r"|status = StatusCode\.|details = \"|debug_error_string = |[~^]+$"
)
_EXCEPTION_PATTERN = (
    r"(?:[A-Za-z0-9_.$]*(?:Exception|Error|Throwable)(?::|$| \[| \()|Exception in thread |Unhandled exception)"
)
_TRACEBACK_PATTERN = r"Traceback \(most recent call last\)"
_DOTNET_HEADER_PATTERN = r"(?:trce|dbug|info|warn|fail|crit): [^ ]+\[[0-9]+\]$"
# java.util.logging writes the time, the class and the method on one line, and the message on the next.
_JAVA_HEADER_PATTERN = r"[A-Z][a-z]{2} [0-9]{2}, [0-9]{4} [0-9:]{7,8}(?:.[AP]M)? [^ ]+(?: [^ ]+)?$"
_JAVA_MESSAGE_PATTERN = r"(?:SEVERE|WARNING|INFO|CONFIG|FINE|FINER|FINEST): "
_CLOSING_BRACKET_PATTERN = r"[}\]>)]+,?$"
_MULTILINE_CANDIDATE_PATTERN = (
    rf"^(?:[ "
    rf"\t]|{_FRAME_PATTERN}|{_CONTINUATION_PATTERN}|{_EXCEPTION_PATTERN}|{_TRACEBACK_PATTERN}|{_DOTNET_HEADER_PATTERN}|{_JAVA_HEADER_PATTERN})"
)
_RECORD_HEADER_PATTERN = (
    r'^[ \t]*(?:\{"|\[?[0-9]{2,4}[-/:.][0-9]{2}[-/:.][0-9]{2}|[IWEF][0-9]{4} |\[?(?:DEBUG|INFO|WARN|ERROR|FATAL))'
)


def join_multiline_records(table: pl.DataFrame, writer_columns: list[str], *, is_ordered: bool) -> pl.DataFrame:
    """Merge each multi-line record into the row of its first line. Rows with equal `writer_columns` form one stream.

    Unless `is_ordered` says that the rows are in write order, a table that appears shuffled is returned unchanged.
    """
    is_candidate = table["message"].str.contains(_MULTILINE_CANDIDATE_PATTERN)
    if not is_candidate.any():
        return table
    rows = (
        table.select(
            "time", "level", "trace_id", "message", writer=pl.struct(writer_columns).hash(), is_candidate=is_candidate
        )
        .with_row_index("row")
        .filter(pl.col("writer").is_in(pl.col("writer").filter("is_candidate").unique().implode()))
        .filter(pl.col("message").str.contains(r"[^ \t\r]"))
        .sort("writer", maintain_order=True)
    )
    rows = _mark_continuations(rows, is_ordered)
    if not rows["is_continuation"].any() or not (is_ordered or _is_probably_ordered(rows)):
        return table
    message = pl.col("message")
    is_head_or_tail = (pl.int_range(pl.len()) < _HEAD_LINE_COUNT) | (pl.int_range(pl.len(), 0, -1) <= _TAIL_LINE_COUNT)
    rows = rows.with_columns(record=(~pl.col("is_continuation")).cum_sum())
    # Only a stack trace may lose its middle. The remaining lines of any other long record stay separate rows.
    line_index = pl.int_range(pl.len()) - pl.col("record").search_sorted(pl.col("record"), side="left")
    rows = rows.with_columns(
        pl.col("is_continuation") & ((line_index < _HEAD_LINE_COUNT) | pl.col("frame").any().over("record"))
    )
    records = (
        rows.filter(pl.col("is_continuation") | pl.col("is_continuation").shift(-1))
        .group_by("record")
        .agg(
            pl.col("row").first(),
            message.filter(is_head_or_tail).str.join("\n"),
            pl.col("level", "trace_id").drop_nulls().first(),
        )
        .sort("row")
    )
    joined_columns = [
        table[name].clone().scatter(records["row"], records[name]) for name in ("message", "level", "trace_id")
    ]
    keep_mask = pl.repeat(True, len(table), eager=True).scatter(rows.filter("is_continuation")["row"], False)
    return table.with_columns(joined_columns).filter(keep_mask)


def _mark_continuations(rows: pl.DataFrame, is_ordered: bool) -> pl.DataFrame:
    patterns = {
        "frame": _FRAME_PATTERN,
        "cause_link": _CONTINUATION_PATTERN,
        "exception": _EXCEPTION_PATTERN,
        "traceback": _TRACEBACK_PATTERN,
        "chained": _CHAINED_EXCEPTION_PATTERN,
        "python_file": _PYTHON_FILE_PATTERN,
        "go_file": _GO_FILE_PATTERN,
        "dotnet": _DOTNET_HEADER_PATTERN,
        "java_header": _JAVA_HEADER_PATTERN,
        "java_message": _JAVA_MESSAGE_PATTERN,
        "closing_bracket": _CLOSING_BRACKET_PATTERN,
        "python_end": r"[A-Za-z_][A-Za-z0-9_.]*(?:: |$)",
        "marker": r"[~^]+$",
    }
    message = pl.col("message")
    rows = rows.with_columns(
        **{name: message.str.contains(rf"^[ \t]*(?:{pattern})") for name, pattern in patterns.items()},
        indented=message.str.contains(r"^[ \t]"),
        has_record_header=message.str.contains(_RECORD_HEADER_PATTERN),
        has_failure_level=pl.col("level").is_in(["warning", "error", "fatal"]).fill_null(False),
        same_writer=pl.col("writer").eq_missing(pl.col("writer").shift()),
        time_gap=pl.col("time").diff(),
    )

    def get_current(name: str) -> pl.Expr:
        return pl.col(name)

    def get_previous(name: str, offset: int = 1) -> pl.Expr:
        return pl.col(name).shift(offset, fill_value=False)

    follows_source_line = get_previous("python_file", 2) & ~get_previous("python_end")
    rows = rows.with_columns(
        is_trace_line=get_current("frame")
        | get_current("cause_link")
        | get_previous("dotnet")
        | get_previous("python_file")
        | (get_current("python_end") & (follows_source_line | get_previous("marker")))
        | get_current("go_file").shift(-1, fill_value=False),
    ).with_columns(
        in_trace=pl.any_horizontal("is_trace_line", "exception", "traceback", "has_failure_level", "indented")
    )
    # A logger prints the exception below its message; after a trace's last frame, an exception starts a new record.
    follows_log_message = (
        get_previous("has_failure_level") & ~get_previous("is_trace_line") & ~get_previous("exception")
    )
    is_continuation = (
        get_current("is_trace_line")
        | (get_current("indented") & (get_previous("in_trace") | is_ordered))
        | (get_current("closing_bracket") & (get_previous("indented") | get_previous("is_trace_line")))
        | (
            (get_current("exception") | get_current("traceback"))
            & (follows_log_message | get_previous("chained") | get_previous("dotnet", 2))
        )
    )
    is_within_gap = get_current("time_gap").is_between(timedelta(0), _MAX_LINE_GAP).fill_null(True)
    is_continuation = (is_continuation & ~get_current("has_record_header") & ~get_current("dotnet")) | (
        get_current("java_message") & get_previous("java_header")
    )
    return rows.with_columns(is_continuation=is_continuation & is_within_gap & get_current("same_writer"))


def _is_probably_ordered(rows: pl.DataFrame) -> bool:
    """Return whether times increase and stack frames are adjacent, which is unlikely in a shuffled table."""
    is_frame = pl.col("frame")
    is_trace_line = pl.any_horizontal("frame", "cause_link", "exception", "traceback")
    # Python and Go write two lines per frame.
    is_near_trace = (
        is_trace_line.shift() | is_trace_line.shift(2) | is_frame.shift(-1) | pl.col("has_failure_level").shift()
    )
    forward_ratio, adjacent_ratio = rows.select(
        forward_ratio=(pl.col("time_gap").filter("same_writer") >= timedelta(0)).mean(),
        adjacent_ratio=is_near_trace.filter(is_frame).mean(),
    ).row(0)
    return all(ratio is None or ratio >= _MIN_ORDERED_RATIO for ratio in (forward_ratio, adjacent_ratio))

"""Find the source files that stack traces name."""

import re
from collections import Counter

import polars as pl

MAX_STACK_TRACE_COUNT = 200
MAX_FILE_COUNT = 50
_SOURCE_FILE_PATTERN = r"[A-Za-z0-9_./@+-]+\.(?:py|go|java|kt|scala|[cm]?[jt]sx?|rb|php|cs|rs|exs?|cc?|cpp)"
# Python quotes the path, .NET appends ":line 12", and other runtimes append the line number directly.
_FRAME_PATTERN = rf'File "{_SOURCE_FILE_PATTERN}", line|{_SOURCE_FILE_PATTERN}(?::line |:|\()[0-9]'
_LIBRARY_PATTERN = re.compile(r"site-packages/|node_modules/|/pkg/mod/|/gems/|/vendor/|/lib/python|/usr/local/go/")


def extract_stack_trace_files(logs: pl.DataFrame, component: str) -> list[str]:
    """Return the non-library files in the stack traces of `component`, most frequent first."""
    error_logs = logs.filter(pl.col("level").is_in(["warning", "error", "fatal"]).fill_null(True), component=component)
    traces = (
        error_logs["message"].filter(error_logs["message"].str.contains(_FRAME_PATTERN)).tail(MAX_STACK_TRACE_COUNT)
    )
    frames = traces.str.extract_all(_FRAME_PATTERN).explode().drop_nulls().str.extract(_SOURCE_FILE_PATTERN, 0)
    return [
        file
        for file, _ in Counter(frame for frame in frames if not _LIBRARY_PATTERN.search(frame)).most_common(
            MAX_FILE_COUNT
        )
    ]

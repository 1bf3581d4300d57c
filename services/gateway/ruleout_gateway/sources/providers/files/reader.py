"""Read the lines of a time window from one log's current and rotated files."""

import gzip
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta, tzinfo
from typing import BinaryIO, cast

import polars as pl

from ruleout_gateway.formats.file_io import GZIP_MAGIC
from ruleout_gateway.formats.logs.parser import parse_log
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.host_logs import LogContent
from ruleout_gateway.sources.base.log_sampler import read_log_range
from ruleout_gateway.sources.base.query_context import TimeWindow
from ruleout_gateway.sources.providers.files.discovery import MAX_CLOCK_SKEW, LogFile, convert_os_error
from ruleout_gateway.sources.providers.files.window_search import (
    PROBE_BYTES,
    RESOLUTION_BYTES,
    decompress_window,
    find_last_time,
    find_window_range,
)

MAX_UNDATED_RECORD_COUNT = 200


def read_log_files(
    files: Sequence[LogFile], component: str, window: TimeWindow, zone: tzinfo | None, deadline: float
) -> LogContent:
    """Return the records of `window` in `files`, which are newest first. A file that cannot be read is a failure.

    `zone` is the zone that timestamps without an offset may be in, by default the host's.
    """
    content = LogContent()
    utc_offset = _detect_utc_offset(files, window, zone)
    local_window = window.shift_back(-utc_offset)
    for file in reversed(files):
        try:
            table = _read_file(file, component, local_window, deadline, content)
        except SourceError as error:
            content.failures.append((str(file.path), error))
            continue
        table = table.with_columns(pl.col("time") - utc_offset)
        content.tables.append(_select_window(table, file, window, content))
    return content


@contextmanager
def _open_file(file: LogFile) -> Iterator[tuple[BinaryIO, bool]]:
    """Open `file`, and yield it with whether it is gzipped. Raise `SourceError` if it cannot be read."""
    try:
        with file.path.open("rb") as stream:
            yield stream, stream.peek(len(GZIP_MAGIC)).startswith(GZIP_MAGIC)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise SourceError("it is a gzip file that is damaged or cut short") from None
    except OSError as error:
        raise convert_os_error(error) from None


def _detect_utc_offset(files: Sequence[LogFile], window: TimeWindow, zone: tzinfo | None) -> timedelta:
    """Return the offset of `zone` if a file's last line, read in it, matches the modification time. Otherwise 0."""
    if not (utc_offset := window.end.astimezone(zone).utcoffset()):
        return timedelta()
    for file in files:
        try:
            with _open_file(file) as (stream, is_compressed):
                last_time = None if is_compressed else find_last_time(stream, stream.seek(0, os.SEEK_END), window.end)
        except SourceError:
            continue  # Reading the file reports it.
        if last_time:
            last_offset = file.modified_at.astimezone(zone).utcoffset() or timedelta()
            return utc_offset if abs(last_time - last_offset - file.modified_at) <= MAX_CLOCK_SKEW else timedelta()
    return timedelta()


def _read_file(file: LogFile, component: str, window: TimeWindow, deadline: float, content: LogContent) -> pl.DataFrame:
    """Return the records in the part of `file` that encloses `window`. Report any sampling in `content`."""
    with _open_file(file) as (stream, is_compressed):
        if is_compressed:
            stream = decompress_window(cast(BinaryIO, gzip.GzipFile(fileobj=stream)), window, deadline)
        size = stream.seek(0, os.SEEK_END)
        stream.seek(max(0, size - PROBE_BYTES))
        if b"\0" in stream.read(PROBE_BYTES).strip(b"\0"):
            raise SourceError("it is neither UTF-8 text nor gzip")
        start, end = find_window_range(stream, size, window) or (size - RESOLUTION_BYTES, size)
        log_text = read_log_range(stream, start, end)
    content.report_sampling(log_text, str(file.path))
    return parse_log(log_text.text, component, reference=window.end)


def _select_window(table: pl.DataFrame, file: LogFile, window: TimeWindow, content: LogContent) -> pl.DataFrame:
    """Return the rows of `table` in `window`. Warn in `content` if the times in `file` cannot tell which they are."""
    is_current = window.start <= file.modified_at <= window.end + MAX_CLOCK_SKEW
    if len(table) and table["time"].null_count() == len(table):
        consequence = f"only its last {MAX_UNDATED_RECORD_COUNT} records were read" if is_current else "it was not used"
        content.warnings.append(f"{file.path} has no timestamps, so {consequence}")
        return table.tail(MAX_UNDATED_RECORD_COUNT if is_current else 0)
    is_in_window = pl.col("time").forward_fill().backward_fill().is_between(*window)
    latest_time = table["time"].max()
    if is_current and isinstance(latest_time, datetime) and latest_time > file.modified_at + MAX_CLOCK_SKEW:
        content.warnings.append(f"{file.path} has times after its last modification; check the setting timezone")
    elif is_current and table.filter(is_in_window).is_empty() and file.modified_at <= window.end and len(table):
        content.warnings.append(
            f"{file.path} was modified in the window but has no line of it; check the setting timezone"
        )
    return table.filter(is_in_window)

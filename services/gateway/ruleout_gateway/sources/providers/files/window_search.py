"""Find the byte range of a time window in a log, without reading the rest of it."""

import time
from collections.abc import Iterable
from datetime import datetime, timedelta
from io import BytesIO
from typing import BinaryIO

import polars as pl

from ruleout_gateway.formats.limits import MIB
from ruleout_gateway.formats.logs.parser import extract_line_times
from ruleout_gateway.formats.logs.physical_lines import ANSI_ESCAPE_PATTERN
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.log_sampler import read_lines
from ruleout_gateway.sources.base.query_context import TimeWindow

MAX_DISORDER = timedelta(seconds=60)
"""A server may log a request's start time when the request ends."""
PROBE_BYTES = 8192
PROBE_COUNT = 32
"""The probes per range and round. Parsing many at once is faster than a binary search that parses one at a time."""
RESOLUTION_BYTES = PROBE_COUNT * PROBE_BYTES
BLOCK_BYTES = 8 * MIB
MAX_DECOMPRESSED_BYTES = 256 * MIB


def probe_times(file: BinaryIO, offsets: Iterable[int], reference: datetime) -> dict[int, datetime]:
    """Return the median time of the lines at each of `offsets`, omitting offsets whose lines have no time."""
    texts = {offset: read_lines(file, offset, offset + PROBE_BYTES) for offset in offsets}
    lines = _split_probes(texts, reference)
    return dict(lines.group_by("offset").agg(pl.col("time").sort().get(pl.len() // 2)).rows())


def find_last_time(file: BinaryIO, size: int, reference: datetime) -> datetime | None:
    """Return the time of the last line that has one, among the last lines of `file`."""
    times = _split_probes({0: read_lines(file, max(0, size - PROBE_BYTES), size)}, reference)["time"]
    return times[-1] if len(times) else None


def _split_probes(texts: dict[int, str], reference: datetime) -> pl.DataFrame:
    """Return the `offset` and `time` of each line in `texts` that has a time."""
    probes = pl.DataFrame(
        {"offset": list(texts), "line": list(texts.values())}, {"offset": pl.Int64, "line": pl.String}
    )
    lines = probes.with_columns(pl.col("line").str.replace_all(ANSI_ESCAPE_PATTERN, "").str.split("\n")).explode("line")
    lines = lines.filter(pl.col("line") != "")
    if lines.is_empty():
        return lines.select("offset", time="line")
    return lines.select("offset", time=extract_line_times(lines["line"], reference)).drop_nulls()


def find_window_range(file: BinaryIO, size: int, window: TimeWindow) -> tuple[int, int] | None:
    """Return offsets that enclose the lines of `window` in the first `size` bytes of `file`, which is in time order.

    Return None if a file that is large enough to be searched has no timestamps.
    """
    if size <= RESOLUTION_BYTES:
        return 0, size
    times: dict[int, datetime] = {}
    probed_offsets: set[int] = set()
    while True:
        first_range = _find_enclosing_offsets(times, window.start - MAX_DISORDER, size)
        last_range = _find_enclosing_offsets(times, window.end + MAX_DISORDER, size)
        offsets = {
            low + (high - low) * index // PROBE_COUNT
            for low, high in (first_range, last_range)
            if high - low > RESOLUTION_BYTES
            for index in range(PROBE_COUNT)
        }
        if offsets <= probed_offsets:
            return (first_range[0], min(size, last_range[1] + PROBE_BYTES)) if times else None
        times |= probe_times(file, sorted(offsets - probed_offsets), window.end)
        probed_offsets |= offsets


def _find_enclosing_offsets(times: dict[int, datetime], target: datetime, size: int) -> tuple[int, int]:
    """Return the last offset in `times` that is before `target`, and the next one."""
    low = max((offset for offset, probe_time in times.items() if probe_time < target), default=0)
    return low, min((offset for offset in times if offset > low), default=size)


def decompress_window(stream: BinaryIO, window: TimeWindow, deadline: float) -> BytesIO:
    """Return the blocks of `stream` that may have lines of `window`. A gzip stream can only be read in order."""
    content = BytesIO()
    is_first_block = True
    while block := stream.read(BLOCK_BYTES):
        if time.monotonic() > deadline:
            raise SourceError("decompressing it up to the window takes too long (timeout)")
        block += stream.readline(BLOCK_BYTES)
        start_time = None if is_first_block else probe_times(BytesIO(block), [0], window.end).get(0)
        if start_time and start_time > window.end + MAX_DISORDER:
            break
        if start_time and start_time < window.start - MAX_DISORDER:
            content = BytesIO()
        if content.tell() > MAX_DECOMPRESSED_BYTES:
            raise SourceError(f"its window decompresses to over {MAX_DECOMPRESSED_BYTES // MIB} MiB")
        content.write(block)
        is_first_block = False
    return content

"""Read a byte range of a log, as a sample if it is large."""

from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from ruleout_gateway.formats.limits import MIB
from ruleout_gateway.sources.base.log_fetcher import ERROR_KEYWORDS

MAX_SAMPLE_BYTES = 4 * MIB
"""A larger range yields a uniform sample of half this size, and at most as much of error lines."""
MAX_SCAN_BYTES = 64 * MIB
"""How much of a range is searched for error lines."""
SEGMENT_COUNT = 256
"""The sample takes adjacent lines from the start of each segment, which keeps multi-line records whole."""
MAX_LINE_BYTES = MIB


class LogText(NamedTuple):
    text: str
    is_sampled: bool = False
    scanned_fraction: float = 1.0
    """The fraction of the range that was searched for error lines."""


def read_log_range(file: BinaryIO, start: int, end: int) -> LogText:
    """Return the lines of `file` that begin from the offset `start` up to `end`."""
    size = end - start
    if size <= MAX_SAMPLE_BYTES:
        return LogText(read_lines(file, start, end))
    scan_bytes = min(size, MAX_SCAN_BYTES)
    sample_bytes = MAX_SAMPLE_BYTES // 2 // SEGMENT_COUNT
    edges = [start + size * index // SEGMENT_COUNT for index in range(SEGMENT_COUNT + 1)]
    samples, error_tables = [], []
    for index, offset in enumerate(edges[:-1]):
        scan_end = min(edges[index + 1], offset + scan_bytes // SEGMENT_COUNT + 1)
        samples.append(read_lines(file, offset, offset + sample_bytes))
        error_tables.append(_select_error_lines(read_lines(file, offset + sample_bytes, scan_end)))
    error_bytes = sum(int(table["line"].str.len_bytes().sum()) for table in error_tables)
    # One fraction for all segments preserves a change in the error rate.
    keep_fraction = MAX_SAMPLE_BYTES / 2 / max(error_bytes, 1)
    random_generator = np.random.default_rng(0)
    parts = []
    for sample, table in zip(samples, error_tables, strict=True):
        is_kept = random_generator.random(len(table) + 1) < keep_fraction
        parts += [sample, *(f"{line}\n" for line in table["line"].filter(is_kept[table["record"].to_numpy()]))]
    return LogText("".join(parts), is_sampled=True, scanned_fraction=scan_bytes / size)


def read_lines(file: BinaryIO, start: int, end: int) -> str:
    """Return the whole lines of `file` that begin from the offset `start` up to `end`."""
    file.seek(max(0, start - 1))
    if start:
        file.readline(MAX_LINE_BYTES)
    content = file.read(max(0, end - file.tell()))
    if content and not content.endswith(b"\n"):
        content += file.readline(MAX_LINE_BYTES).removesuffix(b"\n") + b"\n"
    # After `copytruncate`, a writer that does not append leaves a hole of null bytes.
    return content.replace(b"\0", b"").decode(errors="replace")


def _select_error_lines(text: str) -> pl.DataFrame:
    """Return each `line` of `text` that is in a `record` with an error keyword. Indented lines continue a record."""
    line = pl.col("line")
    lines = pl.Series("line", [text]).str.split("\n").explode().to_frame()
    has_keyword = line.str.contains_any(list(ERROR_KEYWORDS), ascii_case_insensitive=True)
    lines = lines.with_columns(record=(~line.str.contains(r"^[ \t]")).cum_sum())
    lines = lines.filter(pl.col("record").is_in(pl.col("record").filter(has_keyword).implode()))
    return lines.with_columns(pl.col("record").rle_id())

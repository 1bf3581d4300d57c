"""Mask numbers and ids as `0` in a single pass over all lines, so that few distinct lines remain."""

import math
from collections import defaultdict
from collections.abc import Iterable
from io import BytesIO
from itertools import chain, compress, count, islice

import numpy as np
from numpy.typing import NDArray

from ruleout_agents.features.logs.digit_masking import mask_digit_words
from ruleout_agents.features.logs.failure_codes import STATUS_CODE_RULES

RECORD_LINE_BREAK = "\r"
"""Replaces a line break inside a record, such as a stack trace, while records are joined by newlines."""

# A longer line keeps its start, and the end of a stack trace, where Python names the exception.
_HEAD_LENGTH, _TAIL_LENGTH = 3000, 1000
_BATCH_LINE_COUNT = 4096
# Smaller blocks add call overhead; larger ones exceed the CPU cache.
_BLOCK_LENGTH = 500_000

IndexArray = NDArray[np.uint32]
IndexByLine = defaultdict[bytes, int]


def mask_lines(lines: Iterable[str]) -> tuple[str, IndexArray]:
    """Return the distinct digit-masked `lines` joined into one text, and the index of each input line in it."""
    index_by_line = _create_line_index()
    indexes = [np.empty(0, np.uint32)]
    line_iterator = iter(lines)
    while batch := list(islice(line_iterator, _BATCH_LINE_COUNT)):
        masked_lines, index = _mask_batch(batch)
        indexes.append(_lookup_indexes(masked_lines, index_by_line).take(index))
    return b"".join(index_by_line).decode(), np.concatenate(indexes)


def _mask_batch(lines: list[str]) -> tuple[list[bytes], IndexArray]:
    if max(map(len, lines)) > _HEAD_LENGTH + _TAIL_LENGTH:
        lines = [_truncate_line(line) if len(line) > _HEAD_LENGTH + _TAIL_LENGTH else line for line in lines]
    joined_text = "".join(lines)
    if "\n" in joined_text:
        lines = [line.replace("\n", RECORD_LINE_BREAK) for line in lines]
    block_size = math.ceil(len(lines) / (len(joined_text) // _BLOCK_LENGTH + 1))
    del joined_text  # The blocks then reuse its memory.
    index_by_line = _create_line_index()
    index = _lookup_indexes(_mask_blocks(lines, block_size), index_by_line)
    failure_lines = _substitute_failure_codes(lines, list(index_by_line), index)
    if not failure_lines:
        return list(index_by_line), index
    index[list(failure_lines)] = _lookup_indexes(_mask_blocks(list(failure_lines.values()), block_size), index_by_line)
    # Substitution may leave a masked line without any input line.
    is_used = np.bincount(index) > 0
    return list(compress(index_by_line, is_used)), (is_used.cumsum(dtype=np.uint32) - 1).take(index)


def _create_line_index() -> IndexByLine:
    """Return a mapping that assigns the next index to each key on first lookup."""
    return defaultdict(count().__next__)


def _lookup_indexes(masked_lines: Iterable[bytes], index_by_line: IndexByLine) -> IndexArray:
    return np.fromiter(map(index_by_line.__getitem__, masked_lines), np.uint32)


def _truncate_line(line: str) -> str:
    # The split line is formatted as a stack frame, so that masking drops it.
    return f"{line[:_HEAD_LENGTH]}\nat {line[-_TAIL_LENGTH:]}"


def _mask_blocks(lines: list[str], block_size: int) -> Iterable[bytes]:
    blocks = ("\n".join(lines[start : start + block_size]) + "\n" for start in range(0, len(lines), block_size))
    return chain.from_iterable(map(BytesIO, (mask_digit_words(block.encode(errors="replace")) for block in blocks)))


def _substitute_failure_codes(lines: list[str], masked_lines: list[bytes], index: IndexArray) -> dict[int, str]:
    """Return, by row, each of `lines` that has a failure code, with a placeholder for the code.

    Only lines whose masked form contains a code are scanned again.
    """
    joined_text = b"".join(masked_lines)
    substituted_lines: dict[int, str] = {}
    for rule in STATUS_CODE_RULES:
        if not rule.masked_pattern.search(joined_text):
            continue
        has_code = np.array([bool(rule.masked_pattern.search(masked_line)) for masked_line in masked_lines])
        rows = np.flatnonzero(has_code.take(index)).tolist()
        original_lines = [substituted_lines.get(row) or lines[row] for row in rows]
        text, failure_count = rule.failure_pattern.subn(rule.substitute_placeholder, "\n".join(original_lines))
        if failure_count:
            substituted_lines |= {
                row: new for row, old, new in zip(rows, original_lines, text.split("\n"), strict=True) if new != old
            }
    return substituted_lines

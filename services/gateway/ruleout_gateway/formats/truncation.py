"""Discard the excess of very long lines and values while a file is read, so that it is never held in memory."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ruleout.redaction.truncation import truncate_text
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.input_file import InputFile
from ruleout_gateway.formats.message_text import format_count

_MAX_ESCAPE_LENGTH = len(r"\ud83d\ude00")
_JSON_COMPLETE_PATTERN = re.compile(r'(?s)(?:[^"]++|"(?:[^"\\]++|\\.)*+")*+')
# An escape, or a surrogate pair of escapes, matches whole or not at all.
_JSON_STRING_CONTENT_PATTERN = re.compile(r'(?i)(?:[^"\\]++|\\ud[89ab]..\\u....|\\u(?!d[89ab])....|\\[^u])*+')
_QUOTED_CELL_CONTENT_PATTERN = re.compile(r'(?:[^"]++|"")*+')
_OPENING_QUOTE_PATTERN = re.compile(r' *"')


def truncate_long_lines(blocks: Iterable[str], file: InputFile | None = None) -> Iterator[str]:
    """Yield the text of `blocks` in chunks, with each line over MAX_LINE_LENGTH truncated to MAX_MESSAGE_LENGTH.

    Truncated lines are recorded as a problem of `file`.
    """
    line_start, truncated_count = "", 0
    is_skipping = False
    for chunk in _iter_chunks(blocks):
        # No chunk is longer than the limit, so only a line that spans chunks can exceed it.
        line_end, line_break, remainder = chunk.partition("\n")
        if not is_skipping:
            line_start += line_end
            if len(line_start) > limits.MAX_LINE_LENGTH:
                line_start, is_skipping = truncate_text(line_start, limits.MAX_MESSAGE_LENGTH), True
                truncated_count += 1
        if line_break:
            end = remainder.rfind("\n") + 1
            yield f"{line_start}\n{remainder[:end]}"
            line_start, is_skipping = remainder[end:], False
    yield line_start
    _report_truncation(file, truncated_count, "line")


def _iter_chunks(blocks: Iterable[str]) -> Iterator[str]:
    """Yield chunks of at most MAX_LINE_LENGTH. If the first has only carriage returns, these become line feeds."""
    uses_carriage_returns = None
    for block in blocks:
        for offset in range(0, len(block), limits.MAX_LINE_LENGTH):
            chunk = block[offset : offset + limits.MAX_LINE_LENGTH]
            if uses_carriage_returns is None:
                uses_carriage_returns = len(chunk) == limits.MAX_LINE_LENGTH and "\n" not in chunk and "\r" in chunk
            yield chunk.replace("\r", "\n") if uses_carriage_returns else chunk


@dataclass(frozen=True)
class _ValueSyntax:
    find_incomplete_value: Callable[[str], int]
    """Returns the offset of the value that continues past the end of a text, or the text's length."""
    quoted_content_pattern: re.Pattern[str]
    unquoted_content_pattern: re.Pattern[str]


def truncate_json_strings(blocks: Iterable[str], file: InputFile) -> Iterator[str]:
    """Yield the JSON text of `blocks`, without the excess of very long strings."""

    def find_incomplete_string(text: str) -> int:
        return _match_end(_JSON_COMPLETE_PATTERN, text, text.rfind("\n") + 1)

    syntax = _ValueSyntax(find_incomplete_string, _JSON_STRING_CONTENT_PATTERN, _JSON_STRING_CONTENT_PATTERN)
    return _truncate_values(iter(blocks), syntax, file)


def truncate_csv_cells(blocks: Iterable[str], separator: str, file: InputFile) -> Iterator[str]:
    """Yield the CSV text of `blocks`, without the excess of very long cells."""
    delimiters = re.escape(separator) + r"\r\n"
    complete_cells_pattern = re.compile(rf'(?:(?: *+"(?:[^"]++|"")*+"|(?! *+"))[^{delimiters}]*+[{delimiters}])*+')

    def find_incomplete_cell(text: str) -> int:
        last_row_offset = text.rfind("\n") + 1
        is_in_quotes = text.count('"', 0, last_row_offset) % 2
        return _match_end(complete_cells_pattern, text, 0 if is_in_quotes else last_row_offset)

    syntax = _ValueSyntax(find_incomplete_cell, _QUOTED_CELL_CONTENT_PATTERN, re.compile(f"[^{delimiters}]*+"))
    return _truncate_values(iter(blocks), syntax, file)


def _truncate_values(blocks: Iterator[str], syntax: _ValueSyntax, file: InputFile) -> Iterator[str]:
    """Cut each value to MAX_LINE_LENGTH if more than that is pending at the end of a block.

    The cut may leave part of a secret. That part is beyond MAX_MESSAGE_LENGTH, to which cells are truncated later.
    """
    buffer, truncated_count = next(blocks, ""), 0
    for block in blocks:
        offset = syntax.find_incomplete_value(buffer)
        if len(buffer) - offset <= limits.MAX_LINE_LENGTH:
            yield buffer[:offset]
            buffer = buffer[offset:] + block
            continue
        quote = _OPENING_QUOTE_PATTERN.match(buffer, offset)
        pattern = syntax.quoted_content_pattern if quote else syntax.unquoted_content_pattern
        start = quote.end() if quote else offset
        end = _match_end(pattern, buffer[: start + limits.MAX_LINE_LENGTH], start)
        remainder = _skip_content(pattern, buffer[end:] + block, blocks)
        # The closing quote is yielded too, or the next search would take it for an opening one.
        closing_length = 1 if quote and remainder.startswith('"') else 0
        yield buffer[:end] + remainder[:closing_length]
        buffer = remainder[closing_length:]
        truncated_count += 1
    yield buffer
    _report_truncation(file, truncated_count, "value")


def _skip_content(pattern: re.Pattern[str], text: str, blocks: Iterator[str]) -> str:
    """Return the text after the longest match of `pattern`, which may continue from `text` through `blocks`."""
    while True:
        text = text[_match_end(pattern, text, 0) :]
        if len(text) >= _MAX_ESCAPE_LENGTH or (block := next(blocks, None)) is None:
            return text
        text += block


def _match_end(pattern: re.Pattern[str], text: str, offset: int) -> int:
    match = pattern.match(text, offset)
    return match.end() if match else offset


def _report_truncation(file: InputFile | None, count: int, noun: str) -> None:
    if file and count:
        file.add_problem(
            f"{format_count(count, noun)} longer than the limit of {limits.MAX_LINE_LENGTH:,} characters "
            f"truncated to {limits.MAX_MESSAGE_LENGTH:,}"
        )

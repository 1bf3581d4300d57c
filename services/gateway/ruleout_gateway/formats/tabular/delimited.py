"""Parse CSV and similar delimited text, as exported by spreadsheets and dashboards."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import polars as pl

from ruleout_gateway.formats import file_io, limits
from ruleout_gateway.formats.distinct import MAX_PYTHON_LOOP_VALUES
from ruleout_gateway.formats.input_file import FileError, InputFile, quote_value
from ruleout_gateway.formats.message_text import format_count
from ruleout_gateway.formats.tabular.columns import count_known_columns, find_columns
from ruleout_gateway.formats.tabular.raw_table import RawTable
from ruleout_gateway.formats.truncation import truncate_csv_cells

_SEPARATORS = ",;\t|"
_LINE_PATTERN = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|$)")
_UNIT_PATTERN = re.compile(r"(?:[nuµμm]?s|sec|min|%|[kmgt]?i?b|bytes|cores|count|req|ops|rps|utc)(?:/s)?", re.I)
_TOTAL_PATTERN = re.compile(r"(?:grand )?totals?:?", re.I)
_MAX_HEADER_SEARCH_LINES = 20
_MAX_CATEGORICAL_DISTINCT_RATIO = 0.2
"""A column of a large file is stored as categorical if its ratio of distinct values is below this."""


@dataclass(frozen=True)
class CsvHeader:
    names: list[str]
    separator: str
    line: str
    end_offset: int
    """The offset in the text at which the data rows begin."""


def find_header(text: str) -> CsvHeader | None:
    """Return the line near the start of `text` with the most known columns. Title and metadata lines may precede it."""
    best_header, best_rank, previous_line = None, (0, 0), ""
    for line in islice(_LINE_PATTERN.finditer(text), _MAX_HEADER_SEARCH_LINES):
        if best_rank[0] and len(line[1]) > limits.MAX_LINE_LENGTH:
            break
        for separator in _SEPARATORS:
            if separator in line[1]:
                limits.check_count(line[1].count(separator), 20 * limits.MAX_COLUMN_COUNT, "separators in one line")
                names = _split_cells(line[1], separator)
                rank = (count_known_columns(names), len(names))
                if len(names) > 1 and rank > best_rank:
                    names = _add_group_prefixes(names, _split_cells(previous_line, separator))
                    best_header, best_rank = CsvHeader(names, separator, line[1], line.end()), rank
        if (
            best_header
            and best_rank[0]
            and line.start() >= best_header.end_offset
            and len(_split_cells(line[1], best_header.separator)) > 2
        ):
            break
        previous_line = line[1]
    return best_header


def read_delimited(file: InputFile) -> RawTable:
    blocks = file_io.iter_text_blocks(file.path)
    first_block = next(blocks, "")
    header = find_header(first_block)
    if header is None:
        first_line = first_block.strip().partition("\n")[0].strip()
        if count_known_columns([first_line]):
            find_columns([first_line], file)  # Raises an error that names the missing columns.
        raise FileError(f"has no row of column names; it begins with {quote_value(first_line)}")
    limits.check_count(len(header.names), limits.MAX_COLUMN_COUNT, "columns")
    parts: list[pl.DataFrame] = []
    compact_dtypes: dict[str, pl.DataType] = {}
    line_count = 0
    line_break = "\r" if first_block[header.end_offset - 1] == "\r" else "\n"
    data_blocks = truncate_csv_cells(chain([first_block[header.end_offset :]], blocks), header.separator, file)
    for block in _align_blocks_to_rows(data_blocks, line_break):
        line_count += block.count("\n") or block.count("\r")
        limits.check_count(line_count, max(limits.MAX_ROWS_BY_KIND.values()), "rows")
        limits.check_count(line_count * len(header.names), limits.MAX_CELL_COUNT, "cells")
        if len(parts) == 1:
            compact_dtypes = _choose_compact_dtypes(parts[0])
            parts[0] = parts[0].cast(compact_dtypes)  # type: ignore[arg-type]
        part = _parse_block(block, header, file)
        parts.append(part.cast(compact_dtypes) if compact_dtypes else part)  # type: ignore[arg-type]
    table = _drop_invalid_rows(pl.concat(parts) if len(parts) > 1 else parts[0], header, file)
    names, table = _strip_unit_and_total_rows(header.names, table)
    return RawTable(file, names, table.get_columns()[:-1], header.separator)


def _strip_unit_and_total_rows(names: list[str], table: pl.DataFrame) -> tuple[list[str], pl.DataFrame]:
    """Merge a leading row of units into `names`, and drop a trailing row of totals."""
    if table.is_empty():
        return names, table
    first_row, last_row = ([(cell or "").strip() for cell in table.row(row_index)] for row_index in (0, -1))
    units = [cell.strip("()[]-") for cell in first_row]
    if all(_UNIT_PATTERN.fullmatch(unit) for unit in units if unit):
        names = [
            f"{name} ({unit})" if unit and not name.endswith(unit) else name
            for name, unit in zip(names, units, strict=False)
        ]
        table = table[1:]
    return names, table[:-1] if _TOTAL_PATTERN.fullmatch(next(filter(None, last_row), "")) else table


def _split_cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return []


def _add_group_prefixes(names: list[str], groups: list[str]) -> list[str]:
    """Prefix `names` with their entry in `groups` if they repeat, as `cpu` does under a row of service names."""
    if len(set(names)) == len(names) or len(groups) != len(names) or len(set(filter(None, groups[1:]))) < 2:
        return names
    filled_groups = pl.Series([group or None for group in groups[1:]]).forward_fill().fill_null("")
    return [names[0], *(f"{group} | {name}" for group, name in zip(filled_groups, names[1:], strict=True))]


def _align_blocks_to_rows(blocks: Iterator[str], line_break: str) -> Iterator[str]:
    """Yield the text of `blocks`, split only at a `line_break` outside quotes."""
    buffer = next(blocks)
    for block in blocks:
        end = buffer.rfind(line_break) + 1
        # A quote that stays open for a whole further block is unpaired, such as an inch mark.
        is_in_quotes = len(buffer) <= 2 * file_io.BLOCK_BYTES and buffer.count('"', 0, end) % 2
        while is_in_quotes and end:
            previous_end = buffer.rfind(line_break, 0, end - 1) + 1
            is_in_quotes ^= buffer.count('"', previous_end, end) % 2
            end = previous_end
        if end:
            yield buffer[:end]
        limits.check_count(len(buffer) - end, limits.MAX_CSV_ROW_LENGTH, "characters in one row")
        buffer = buffer[end:] + block
    yield buffer


def _parse_block(text: str, header: CsvHeader, file: InputFile) -> pl.DataFrame:
    """Parse `text` into string columns, with one more than `header` has to detect rows with too many cells."""
    if "\ufffd" in text and not file.problems:
        file.add_problem("some characters are not UTF-8 and were replaced; save the file as UTF-8")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if header.separator + " " in header.line:
        text = _normalize_quoting(text, header.separator)
    try:
        return _read_csv(text, header)
    except pl.exceptions.ComputeError:
        return _read_csv(_normalize_quoting(text, header.separator), header)


def _read_csv(text: str, header: CsvHeader) -> pl.DataFrame:
    return pl.read_csv(
        text.encode(),
        has_header=False,
        separator=header.separator,
        schema={str(index): pl.String for index in range(len(header.names) + 1)},
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
    )


def _normalize_quoting(text: str, separator: str) -> str:
    """Convert hand-written CSV, with spaces after separators and quotes inside unquoted cells, to strict CSV."""
    csv.field_size_limit(limits.MAX_CSV_ROW_LENGTH)
    output = io.StringIO()
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        csv.writer(output, delimiter=separator, lineterminator="\n").writerows(rows)
    except csv.Error as error:
        raise FileError(f"has a quote that is not closed or not doubled, by row {rows.line_num}: {error}") from None
    return output.getvalue()


def _choose_compact_dtypes(part: pl.DataFrame) -> dict[str, pl.DataType]:
    low_cardinality_names = [
        column.name for column in part if column.n_unique() < _MAX_CATEGORICAL_DISTINCT_RATIO * part.height
    ]
    return dict.fromkeys(low_cardinality_names, pl.Categorical(pl.Categories.random()))


def _contains_any(column: pl.Series, values: set[str]) -> bool:
    return (
        not values.isdisjoint(column.to_list()) if len(column) <= MAX_PYTHON_LOOP_VALUES else column.is_in(values).any()
    )


def _drop_invalid_rows(table: pl.DataFrame, header: CsvHeader, file: InputFile) -> pl.DataFrame:
    """Drop empty rows, comments, repeated headers and rows with too many cells."""
    second_column, overflow_column = table[:, 1], table[:, -1]
    if second_column.has_nulls() or _contains_any(second_column, {"", header.names[1]}):
        first_cell = pl.first().cast(pl.String).str.strip_chars().fill_null("")
        has_only_first_cell = pl.all_horizontal(pl.exclude("0").is_null() | (pl.exclude("0") == ""))
        is_repeated_header = (first_cell == header.names[0]) & pl.nth(1).eq_missing(header.names[1])
        table = table.filter(
            ~(has_only_first_cell & ((first_cell == "") | first_cell.str.contains("^(?:#|```)")) | is_repeated_header)
        )
        overflow_column = table[:, -1]
    if overflow_column.null_count() == table.height:
        return table
    is_too_long = (overflow_column.cast(pl.String).str.strip_chars() != "").fill_null(False)
    if is_too_long.any():
        row = header.separator.join(cell or "" for cell in table.filter(is_too_long).row(0))
        message = (
            f"{quote_value(row)} has more cells than the header; put quotes around cells that hold {header.separator!r}"
        )
        if is_too_long.all():
            raise FileError(message)
        file.add_problem(f"{format_count(int(is_too_long.sum()), 'row')} left out: {message}")
    return table.filter(~is_too_long)

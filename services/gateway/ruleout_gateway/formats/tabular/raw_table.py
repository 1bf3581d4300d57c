"""An untyped table from a file, with methods that parse its cells."""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from ruleout_gateway.formats.distinct import MAX_PYTHON_LOOP_VALUES, map_distinct
from ruleout_gateway.formats.input_file import FileError, InputFile, quote_value
from ruleout_gateway.formats.message_text import format_count
from ruleout_gateway.formats.tabular.columns import normalize_header
from ruleout_gateway.formats.tabular.quantities import is_blank, parse_numbers
from ruleout_gateway.formats.timestamps import TIME_FORMAT_HINT, parse_time_column
from ruleout_gateway.formats.timestamps.syntax import ZONE_PATTERN


@dataclass
class RawTable:
    file: InputFile
    headers: list[str]
    columns: list[pl.Series]
    """One column per header."""
    separator: str = ","

    @cached_property
    def height(self) -> int:
        return len(self.columns[0])

    def parse_names(self, index: int) -> pl.Series:
        """Return the column at `index` as names or ids, without surrounding whitespace."""
        return map_distinct(self.columns[index], _strip_values)

    def parse_times(self, index: int) -> pl.Series:
        """Parse the column at `index` as times. Invalid cells become null and are reported unless blank."""
        cells = self.columns[index]
        dates = next(
            (
                self.columns[header_index]
                for header_index, header in enumerate(self.headers)
                if normalize_header(header) == "date"
            ),
            cells,
        )
        if dates is not cells and cells.cast(pl.String).str.contains(r"^\s*[0-9]{1,2}:").any():
            cells = dates.cast(pl.String) + " " + cells.cast(pl.String)
        zone = re.search(rf"[(\[]({ZONE_PATTERN})[)\]]", self.headers[index].lower())
        times = parse_time_column(cells, self.file.reference_time, zone[1] if zone else "utc")
        if times.null_count() > cells.null_count() and not cells.dtype.is_temporal():
            invalid_cells = cells.filter(times.is_null()).cast(pl.String)
            invalid_cells = invalid_cells.filter(~is_blank(invalid_cells))
            self.report_invalid_cells(invalid_cells, times, f"is not a time; {TIME_FORMAT_HINT}", self.headers[index])
        return times

    def parse_numbers(self, cells: pl.Series, names: pl.Series) -> pl.Series:
        """Parse `cells` as numbers. Invalid cells become null and are reported unless blank."""
        numbers = parse_numbers(cells, names, self.separator)
        self.report_invalid_cells(numbers.invalid_cells, numbers.values, "is not a number")
        return numbers.values

    def report_invalid_cells(
        self, invalid_cells: pl.Series, result: pl.Series, cause: str, column: str | None = None
    ) -> None:
        """Record `invalid_cells` as a problem of the file. Raise `FileError` instead if `result` has no valid value."""
        if invalid_cells.is_empty():
            return
        example = f"{quote_value(invalid_cells[0])}{f' in column {quote_value(column)}' if column else ''} {cause}"
        if result.null_count() == len(result):
            raise FileError(example)
        self.file.add_problem(f"{format_count(len(invalid_cells), 'cell')} left out: {example}")

    def drop_incomplete_rows(self, table: pl.DataFrame, required_indexes: dict[str, int]) -> pl.DataFrame:
        """Drop rows with a null in a required column. `required_indexes` maps those columns to their raw indexes."""
        for column, index in required_indexes.items():
            if table[column].has_nulls() and (blank_mask := is_blank(self.columns[index])).any():
                if blank_mask.all():
                    raise FileError(f"has nothing in the column {quote_value(self.headers[index])}")
                self.file.add_problem(f"{format_count(int(blank_mask.sum()), 'row')} left out for having no {column}")
        return (
            table.drop_nulls(list(required_indexes))
            if any(table[column].has_nulls() for column in required_indexes)
            else table
        )


def _strip_values(values: pl.Series) -> pl.Series:
    if len(values) <= MAX_PYTHON_LOOP_VALUES:
        return pl.Series(values.name, [(value and value.strip()) or None for value in values.to_list()], pl.String)
    values = values.str.strip_chars()
    is_empty = values == ""
    return values.set(is_empty.fill_null(False), None) if is_empty.any() else values

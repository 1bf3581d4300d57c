"""Convert a raw table to spans, logs, changes or topology."""

import polars as pl

from ruleout.model.incident import DataKind
from ruleout_gateway.formats.distinct import map_distinct
from ruleout_gateway.formats.input_file import FileError, quote_value
from ruleout_gateway.formats.tabular.columns import DURATION_UNITS, normalize_header
from ruleout_gateway.formats.tabular.quantities import MILLISECONDS_PER_UNIT, is_blank
from ruleout_gateway.formats.tabular.raw_table import RawTable

_REQUIRED_COLUMNS = {
    DataKind.SPANS: ("time", "component", "trace_id", "span_id", "duration_ms"),
    DataKind.LOGS: (),
    DataKind.CHANGES: ("time", "component"),
    DataKind.TOPOLOGY: ("caller", "callee"),
    DataKind.IDENTITIES: ("component", "attribute", "value", "source"),
}
_NO_PARENT_PATTERN = r"(?i)^(?:0+|root|null|none|nil|nan|n/?a|-)$"
_FAILURE_PATTERN = r"^(?:true|t|yes|y|1(?:\.0)?|error|err|failed|5[0-9][0-9]|wahr|vrai|verdadero)$"
_SUCCESS_PATTERN = r"^(?:false|f|no|n|0(?:\.0)?|ok|unset|success|[1-4][0-9][0-9]|falsch|faux|falso)$"
_STATUS_CODES = {"0": "unset", "1": "ok", "2": "error"}


def build_records_table(raw_table: RawTable, kind: DataKind, column_indexes: dict[str, int]) -> pl.DataFrame:
    table = pl.DataFrame({column: _parse_column(raw_table, column, index) for column, index in column_indexes.items()})
    if kind is DataKind.LOGS:
        if "component" not in table or table["component"].has_nulls():
            component = pl.col("component").cast(pl.String) if "component" in table else pl.lit(None, pl.String)
            table = table.with_columns(
                component=component.fill_null("unknown" if raw_table.file.kind_from_name else raw_table.file.title)
            )
        if 0 < table.height == table["message"].null_count():
            return raw_table.drop_incomplete_rows(table, {"message": column_indexes["message"]})
        return table.drop_nulls("message") if table["message"].has_nulls() else table
    return raw_table.drop_incomplete_rows(table, {column: column_indexes[column] for column in _REQUIRED_COLUMNS[kind]})


def _parse_column(raw_table: RawTable, column: str, index: int) -> pl.Series:
    match column:
        case "time":
            return raw_table.parse_times(index)
        case "duration_ms":
            return _parse_durations(raw_table, index)
        case "error":
            return _parse_error_flags(raw_table, index)
        case "message":
            return raw_table.columns[index].cast(pl.String)
        case "trace_id" | "span_id" | "parent_id":
            return _parse_ids(raw_table.columns[index], _NO_PARENT_PATTERN if column == "parent_id" else None)
        case "operation" | "summary":
            return raw_table.parse_names(index).cast(pl.String).fill_null("")
        case "kind":
            return raw_table.parse_names(index).cast(pl.String).str.to_lowercase().fill_null("change")
    return raw_table.parse_names(index)


def _parse_ids(cells: pl.Series, null_pattern: str | None) -> pl.Series:
    # pandas converts an integer column with missing values to floats.
    ids = (cells.cast(pl.Int64, strict=False) if cells.dtype.is_float() else cells).cast(pl.String)
    if not ids.str.contains(r"\s|^$|\.0$" + (f"|{null_pattern}" if null_pattern else "")).any():
        return ids
    ids = ids.str.strip_chars().str.replace(r"^([0-9]+)\.0$", "${1}")
    return ids.set(ids.str.contains("^$" + (f"|{null_pattern}" if null_pattern else "")).fill_null(False), None)


def _parse_durations(raw_table: RawTable, index: int) -> pl.Series:
    cells, header = raw_table.columns[index], raw_table.headers[index]
    if cells.dtype == pl.Duration:
        return cells.dt.total_nanoseconds() / 1e6
    unit = DURATION_UNITS.get(normalize_header(header))
    if unit is None and not cells.is_empty() and not cells.cast(pl.String).str.contains("s").any():
        raise FileError(
            f"the column {quote_value(header)} has no unit; name it duration_ms, duration_us or duration_ns"
        )
    unit = unit or "ms"
    values = raw_table.parse_numbers(cells, pl.repeat(f"duration_{unit}", len(cells), dtype=pl.Categorical, eager=True))
    is_valid = values.is_finite() & (values >= 0)
    if not is_valid.all():
        values = values.set(~is_valid.fill_null(True), None)
        invalid_cells = cells.filter((~is_valid).fill_null(False)).cast(pl.String)
        raw_table.report_invalid_cells(
            invalid_cells.filter(~is_blank(invalid_cells)), values, "is not a duration", header
        )
    return values if unit == "ms" else values * MILLISECONDS_PER_UNIT[unit]


def _parse_error_flags(raw_table: RawTable, index: int) -> pl.Series:
    cells, header = raw_table.columns[index], raw_table.headers[index]
    if cells.dtype == pl.Boolean:
        return cells

    def parse_flags(values: pl.Series) -> pl.Series:
        tokens = values.str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .").str.strip_prefix("status_code_")
        if normalize_header(header).startswith("status"):
            tokens = tokens.replace(_STATUS_CODES)
        is_failure = tokens.str.contains(_FAILURE_PATTERN)
        return is_failure.set(~(is_failure | tokens.str.contains(_SUCCESS_PATTERN)).fill_null(False), None)

    errors = map_distinct(cells, parse_flags)
    invalid_cells = cells.filter(errors.is_null() & ~is_blank(cells))
    if not invalid_cells.is_empty():
        raw_table.file.add_problem(
            f"{quote_value(invalid_cells[0])} in column {quote_value(header)} is neither true nor false"
        )
    return errors

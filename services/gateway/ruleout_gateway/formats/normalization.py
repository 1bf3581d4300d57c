"""Normalization and redaction that apply to every table, from a file or from a live source."""

from functools import partial

import polars as pl

from ruleout.model.incident import DataKind
from ruleout.redaction import NumberedMasks, redact
from ruleout.redaction.columns import redact_column
from ruleout.redaction.truncation import truncate_column
from ruleout.tables import SCHEMAS
from ruleout_gateway.formats.distinct import MAX_PYTHON_LOOP_VALUES, map_distinct
from ruleout_gateway.formats.limits import MAX_MESSAGE_LENGTH

_FREE_TEXT_COLUMNS = {
    "component",
    "metric",
    "instance",
    "operation",
    "stream",
    "caller",
    "callee",
    "kind",
    "summary",
    "url",
    "value",
    "source",
}


def cast_to_schema(table: pl.DataFrame, kind: DataKind) -> pl.DataFrame:
    columns = []
    for name, dtype in SCHEMAS[kind].items():
        column = table[name] if name in table else pl.Series(name, dtype=dtype).clear(table.height)
        columns.append(column if column.dtype == dtype else column.cast(dtype))
    return pl.DataFrame(columns)


def redact_table(table: pl.DataFrame, kind: DataKind, masks: NumberedMasks | None = None) -> pl.DataFrame:
    """Return `table` redacted. The names of metric series get `masks`, so that two series never become one."""
    if kind is DataKind.KUBERNETES:
        return table
    redact_values = (
        partial(_redact_series_names, masks or NumberedMasks()) if kind is DataKind.METRICS else _redact_values
    )
    columns = table.get_columns()
    for index, column in enumerate(columns):
        if column.name == "message":
            columns[index] = redact_column(column)
        elif column.name in _FREE_TEXT_COLUMNS and not column.dtype.is_float() and column.null_count() < len(column):
            columns[index] = map_distinct(column, redact_values)
    return pl.DataFrame(columns)


def _redact_values(values: pl.Series) -> pl.Series:
    values = truncate_column(values, MAX_MESSAGE_LENGTH)
    if len(values) > MAX_PYTHON_LOOP_VALUES:
        return redact_column(values)
    return pl.Series(values.name, [value and redact(value) for value in values.to_list()], pl.String)


def _redact_series_names(masks: NumberedMasks, names: pl.Series) -> pl.Series:
    names = truncate_column(names, MAX_MESSAGE_LENGTH)
    redacted_names = _redact_values(names)
    rows = (redacted_names != names).arg_true()
    if rows.is_empty():
        return redacted_names
    return redacted_names.scatter(rows, [redact(name, masks.mask_value) for name in names.gather(rows)])


def merge_tables(parts: list[pl.DataFrame], kind: DataKind) -> pl.DataFrame:
    """Concatenate `parts`, dropping non-finite metric values and the duplicate rows of overlapping exports.

    Logs are not deduplicated, because identical lines are legitimate.
    """
    table = pl.concat(parts) if len(parts) > 1 else parts[0]
    if kind is DataKind.METRICS and (table["value"].has_nulls() or not table["value"].is_finite().all()):
        table = table.filter(pl.col("value").is_finite())
    if kind is DataKind.LOGS:
        return table
    sorted_hashes = table.hash_rows().to_numpy(writable=True)
    sorted_hashes.sort()  # A hash set of millions of rows would take several times the memory.
    return (
        table.filter(table.hash_rows().is_first_distinct())
        if (sorted_hashes[1:] == sorted_hashes[:-1]).any()
        else table
    )

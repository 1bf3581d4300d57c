"""Process each distinct value of a column once, since millions of samples share a few names and timestamps."""

from collections.abc import Callable

import numpy as np
import polars as pl

MAX_PYTHON_LOOP_VALUES = 500
"""Up to this many values, a Python loop is faster than starting a polars query."""

_MIN_DEDUPLICATION_ROWS = 100
_SAMPLE_ROW_COUNT = 2000
_MAX_DISTINCT_RATIO = 0.9


def map_distinct(column: pl.Series, transform: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply `transform` to `column` cast to strings. `transform` must be elementwise and preserve nulls."""
    if not isinstance(column.dtype, pl.Categorical):
        column = column.cast(pl.String)
        if (
            len(column) < _MIN_DEDUPLICATION_ROWS
            or column.head(_SAMPLE_ROW_COUNT).n_unique() > _MAX_DISTINCT_RATIO * _SAMPLE_ROW_COUNT
        ):
            return transform(column)
    values = get_distinct_values(column)
    inputs = values.cast(pl.String)
    outputs = transform(inputs)
    if outputs.dtype == pl.String:
        if outputs.equals(inputs):
            return column
        outputs = outputs.cast(column.dtype)
    return outputs.gather(find_value_indexes(values, column)).alias(column.name)


def map_distinct_in_python(column: pl.Series, transform: Callable[[str], object], dtype: pl.DataType) -> pl.Series:
    """Call `transform` once per distinct non-null string in `column`, and return each row's result as `dtype`."""
    values = get_distinct_values(column)
    outputs = pl.Series(column.name, [transform(value) for value in values.to_list()], dtype)
    return outputs.gather(find_value_indexes(values, column))


def get_distinct_values(column: pl.Series) -> pl.Series:
    """Return the distinct non-null values of `column` in order of first appearance."""
    if len(column) <= MAX_PYTHON_LOOP_VALUES:
        return pl.Series(
            column.name, [value for value in dict.fromkeys(column.to_list()) if value is not None], column.dtype
        )
    values = column.unique(maintain_order=True)
    return values.drop_nulls() if values.has_nulls() else values


def find_value_indexes(values: pl.Series, column: pl.Series) -> pl.Series:
    """Return the index in `values` of each row of `column`. `values` must be the column's distinct values."""
    if not isinstance(column.dtype, pl.Categorical):
        return column.cast(pl.Enum(values)).to_physical()
    # Use a lookup table: the join behind `replace` takes ten times the memory.
    codes = values.to_physical().to_numpy()
    index_by_code = np.zeros(codes.max(initial=0) + 1, dtype=np.uint32)
    index_by_code[codes] = np.arange(len(codes))
    return pl.Series(index_by_code).gather(column.to_physical())

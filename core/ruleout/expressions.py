"""Evaluates a polars expression on one string column."""

import polars as pl

# Below this, starting the streaming engine takes longer than it saves.
_STREAMING_THRESHOLD_ROW_COUNT = 10_000


def evaluate_expression(column: pl.Series, expression: pl.Expr) -> pl.Series:
    """Return `expression` applied to `column`. A long column is streamed, which uses every core and bounds memory."""
    query = column.to_frame().lazy().select(expression)
    return query.collect(
        engine="streaming" if len(column) > _STREAMING_THRESHOLD_ROW_COUNT else "in-memory"
    ).to_series()

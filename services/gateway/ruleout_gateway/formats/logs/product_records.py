"""Join the lines of a record in a product's own multi-line format, such as MySQL's slow query log."""

import polars as pl

from ruleout.catalog.product_schema import MultilineRecordFormat
from ruleout.catalog.products import load_products
from ruleout.tables import TIME_DTYPE

MAX_RECORD_LINE_COUNT = 200
_DATED_LINE_PATTERN = r"^\[?[0-9]{4}-[0-9]{2}-[0-9]{2}[T ]"


def join_product_records(table: pl.DataFrame, writer_columns: list[str]) -> pl.DataFrame:
    """Merge each record into the row of its first line. Rows with equal `writer_columns` form one stream."""
    for record_format in filter(None, (product.multiline_record for product in load_products())):
        is_header = table["message"].str.contains(f"^(?:{record_format.start_pattern})").fill_null(False)
        if is_header.any():
            table = _join_records(table, is_header, writer_columns, record_format)
    return table


def extract_record_times(lines: pl.Series) -> pl.Series:
    """Return the time of each of `lines` that is the dated line of a multi-line record, else null."""
    formats = filter(None, (product.multiline_record for product in load_products()))
    times = (_extract_time("\n" + pl.first(), record_format) for record_format in formats)
    return lines.to_frame().select(pl.coalesce(times)).to_series()


def _extract_time(text: pl.Expr, record_format: MultilineRecordFormat) -> pl.Expr:
    seconds = text.str.extract(record_format.epoch_pattern).cast(pl.Float64, strict=False)
    return (seconds * 1e6).cast(pl.Int64, strict=False).cast(TIME_DTYPE)


def _join_records(
    table: pl.DataFrame, is_header: pl.Series, writer_columns: list[str], record_format: MultilineRecordFormat
) -> pl.DataFrame:
    message = pl.col("message")
    lines = table.select("message", is_header=is_header, writer=pl.struct(writer_columns).hash()).with_row_index("row")
    is_start = pl.col("is_header") & ~pl.col("is_header").shift(fill_value=False)
    # A message with a line break is a complete record already.
    is_boundary = is_start | message.str.contains(_DATED_LINE_PATTERN) | message.str.contains("\n", literal=True)
    records = (
        lines.with_columns(record=is_boundary.fill_null(False).cum_sum().over("writer"))
        .group_by("writer", "record")
        .head(MAX_RECORD_LINE_COUNT)
        .group_by("writer", "record")
        .agg(pl.col("is_header").first(), message.str.join("\n"), first_row=pl.col("row").first(), rows="row")
        .filter("is_header")
        .with_columns(time=_extract_time(message, record_format))
        .drop_nulls("time")
        .sort("first_row")
    )
    if records.is_empty():
        return table
    first_rows = records["first_row"]
    times = table["time"].gather(first_rows).fill_null(records["time"])
    keep_mask = pl.repeat(True, len(table), eager=True).scatter(records["rows"].explode(), False)
    return table.with_columns(
        table["message"].clone().scatter(first_rows, records["message"]),
        table["time"].clone().scatter(first_rows, times),
    ).filter(keep_mask.scatter(first_rows, True))

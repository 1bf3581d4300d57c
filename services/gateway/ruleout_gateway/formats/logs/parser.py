"""Parse log text of any supported format into the logs table."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

import polars as pl

from ruleout.expressions import evaluate_expression
from ruleout.model.incident import DataKind
from ruleout.redaction.truncation import truncate_column
from ruleout.tables import SCHEMAS, TIME_DTYPE, create_empty_table
from ruleout_gateway.formats.limits import MAX_MESSAGE_LENGTH
from ruleout_gateway.formats.logs import fields
from ruleout_gateway.formats.logs.envelopes import extract_envelope_timestamps, unwrap_envelopes
from ruleout_gateway.formats.logs.levels import extract_plain_levels, infer_level, normalize_levels
from ruleout_gateway.formats.logs.multiline import join_multiline_records
from ruleout_gateway.formats.logs.physical_lines import split_physical_lines
from ruleout_gateway.formats.logs.product_records import extract_record_times, join_product_records
from ruleout_gateway.formats.logs.timestamp_search import TIMESTAMP_PATTERN, extract_timestamps
from ruleout_gateway.formats.timestamps import parse_log_timestamps

_LEADING_TIMESTAMP_PATTERN = rf"^(?:\[(?:{TIMESTAMP_PATTERN})\]|(?:{TIMESTAMP_PATTERN}))[ \t|,]+(?:- )?"

LineParser = Callable[[pl.Series], pl.Series]


def parse_log(text: str, component: str, *, reference: datetime | None = None) -> pl.DataFrame:
    """Return one row per log record in `text`, in file order.

    `reference` is a time close to the log's, which supplies the year or date for timestamps that omit it.
    """
    records = unwrap_envelopes(split_physical_lines([text])).filter(pl.col("message").str.contains(r"[^ \t]"))
    if records.is_empty():
        return create_empty_table(DataKind.LOGS)
    table = records.with_columns(
        time=parse_log_timestamps(records["timestamp"], reference),
        component=pl.lit(component),
        trace_id=pl.lit(None, pl.String),
        level=pl.lit(None, pl.String),
    )
    table = join_product_records(table, ["source", "stream", "origin"])
    table = _truncate_messages(_fill_missing_fields(table, reference))
    table = join_multiline_records(table, ["source", "stream", "origin"], is_ordered=True)
    severity = table.select((pl.col("priority").cast(pl.Int32) % 8).cast(pl.String)).to_series()
    message = evaluate_expression(
        _format_structured_lines(table["message"]),
        pl.first().str.replace(_LEADING_TIMESTAMP_PATTERN, "").str.strip_chars(),
    )
    return table.with_columns(
        message=pl.concat_str("origin", pl.lit(message), separator=": ", ignore_nulls=True),
        level=pl.coalesce("level", normalize_levels(severity)),
    ).select(SCHEMAS[DataKind.LOGS].names())


def extract_line_times(lines: pl.Series, reference: datetime) -> pl.Series:
    """Return the time that each of the physical `lines` states, or null. The lines need not be adjacent."""
    times = parse_log_timestamps(extract_envelope_timestamps(lines), reference)
    if times.has_nulls():
        times = times.fill_null(extract_record_times(lines)).fill_null(_extract_message_times(lines, reference))
    return times


def normalize_logs(table: pl.DataFrame) -> pl.DataFrame:
    """Normalize levels, fill nulls from the messages, and join each stack trace into one row.

    JSON and logfmt messages of level warning or higher are reformatted as text, because evidence quotes them.
    """
    if table.is_empty():
        return table
    latest_time = table["time"].max()
    table = join_product_records(table, ["component", "stream"])
    table = table.with_columns(level=normalize_levels(table["level"]))
    table = _fill_missing_fields(table, latest_time if isinstance(latest_time, datetime) else None)
    table = join_multiline_records(_truncate_messages(table), ["component", "stream"], is_ordered=False)
    row_indexes = table["level"].is_in(["warning", "error", "fatal"]).arg_true()
    if row_indexes.is_empty():
        return table
    return table.with_columns(
        table["message"].clone().scatter(row_indexes, _format_structured_lines(table["message"].gather(row_indexes)))
    )


def _fill_missing_fields(table: pl.DataFrame, reference: datetime | None) -> pl.DataFrame:
    """Fill each null time, level and trace id in `table` from the row's message, if it contains one."""

    def extract_levels(lines: pl.Series) -> pl.Series:
        raw_levels = _parse_by_format(
            lines,
            _build_extractor(fields.JSON_LEVEL_PATTERN),
            _build_extractor(fields.LOGFMT_LEVEL_PATTERN),
            extract_plain_levels,
        )
        inferred_levels = lines.to_frame("line").select(infer_level(pl.col("line"))).to_series()
        return inferred_levels.fill_null(normalize_levels(raw_levels))

    def extract_trace_ids(lines: pl.Series) -> pl.Series:
        ids = evaluate_expression(lines, pl.first().str.extract(fields.TRACE_ID_PATTERN).str.to_lowercase())
        return ids.set(ids.str.contains("^0+$"), None)

    extract_times = partial(_extract_message_times, reference=reference)
    for name, parse in (("level", extract_levels), ("time", extract_times), ("trace_id", extract_trace_ids)):
        column = table[name]
        if column.null_count() == len(column):
            table = table.with_columns(parse(table["message"]).alias(name))
        elif column.has_nulls():
            row_indexes = column.is_null().arg_true()
            table = table.with_columns(column.clone().scatter(row_indexes, parse(table["message"].gather(row_indexes))))
    return table


def _extract_message_times(lines: pl.Series, reference: datetime | None) -> pl.Series:
    timestamps = _parse_by_format(
        lines,
        _build_extractor(fields.JSON_TIMESTAMP_PATTERN),
        _build_extractor(fields.LOGFMT_TIMESTAMP_PATTERN),
        extract_timestamps,
    )
    return parse_log_timestamps(timestamps.str.strip_chars('"'), reference).cast(TIME_DTYPE)


def _build_extractor(pattern: str) -> LineParser:
    return lambda lines: evaluate_expression(lines, pl.first().str.extract(pattern))


def _format_structured_lines(lines: pl.Series) -> pl.Series:
    return _parse_by_format(
        lines, fields.format_json_lines, fields.format_logfmt_lines, lambda plain_lines: plain_lines
    )


def _parse_by_format(
    lines: pl.Series, parse_json: LineParser, parse_logfmt: LineParser, parse_plain: LineParser
) -> pl.Series:
    """Apply the parser that matches each line's format, and return the results in the order of `lines`."""
    is_json, is_logfmt = lines.str.contains(fields.JSON_LINE_PATTERN), lines.str.contains(fields.LOGFMT_LINE_PATTERN)
    result = lines.clear(len(lines))
    for mask, parse in ((is_json, parse_json), (is_logfmt, parse_logfmt), (~(is_json | is_logfmt), parse_plain)):
        row_indexes = mask.arg_true()
        if len(row_indexes) == len(lines):
            return parse(lines)
        if len(row_indexes):
            result.scatter(row_indexes, parse(lines.gather(row_indexes)))
    return result


def _truncate_messages(table: pl.DataFrame) -> pl.DataFrame:
    # Drop the whole tail: a retained part could start inside a secret, which redaction would then not recognize.
    return table.with_columns(truncate_column(table["message"], MAX_MESSAGE_LENGTH))

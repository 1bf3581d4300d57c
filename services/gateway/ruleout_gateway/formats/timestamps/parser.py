"""Parse timestamps in the formats that users and tools write. A timestamp without an offset is UTC.

An ambiguous timestamp in a table or an option is an error. A log cannot be corrected, so its ambiguous or incomplete
timestamps are resolved with a reference time.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import polars as pl

from ruleout.errors import InputError
from ruleout.tables import TIME_DTYPE
from ruleout_gateway.formats.distinct import map_distinct
from ruleout_gateway.formats.input_file import FileError, quote_value
from ruleout_gateway.formats.timestamps.dates import infer_years, parse_dates
from ruleout_gateway.formats.timestamps.epochs import (
    NUMBER_PATTERN,
    convert_epoch_numbers,
    parse_log_epochs,
    parse_numeric_cells,
)
from ruleout_gateway.formats.timestamps.syntax import (
    HADOOP_TIMESTAMP_PATTERN,
    LOG_TIMESTAMP_PATTERN,
    TABLE_TIMESTAMP_PATTERN,
    normalize_text,
    split_timestamps,
)

TIME_FORMAT_HINT = "write it like 2025-03-14T09:30:00Z"

_MAX_EPOCH_MICROSECONDS = 7_258_118_400 * 10**6  # the year 2200; a later value is a parsing error
_MIN_USER_TIME = datetime(1980, 1, 1, tzinfo=UTC)
_MAX_REFERENCE_DISTANCE = timedelta(days=7)
_MAX_DATELESS_REFERENCE_DISTANCE = timedelta(hours=20)

_ISO_PREFIX_PATTERN = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:")
_ISO_FORMATS = ("%+", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")

_Resolver = Callable[[pl.DataFrame, datetime | None], pl.Series]


def parse_time(text: str) -> datetime:
    """Parse `text` in any format that a time column accepts. Raise `InputError` if it is invalid."""
    if _ISO_PREFIX_PATTERN.match(text):
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(text)
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    try:
        parsed_time: datetime | None = parse_time_column(pl.Series([text]))[0]
    except FileError as error:
        raise InputError(str(error)) from None
    if parsed_time is None or parsed_time < _MIN_USER_TIME:
        raise InputError(f"{quote_value(text)} is not a date and time; {TIME_FORMAT_HINT}")
    return parsed_time.astimezone(UTC)


def parse_time_column(column: pl.Series, reference: datetime | None = None, zone: str = "utc") -> pl.Series:
    """Parse `column` into UTC times, with null for invalid cells. `zone` applies to cells that have none."""
    if column.dtype in (pl.Datetime, pl.Date):
        times = column.cast(TIME_DTYPE)
    elif column.dtype.is_numeric():
        times = convert_epoch_numbers(column)
    else:
        times = map_distinct(column, partial(_parse_text_cells, reference=reference, zone=zone))
    ticks = times.to_physical()
    is_in_range = (ticks >= 0) & (ticks < _MAX_EPOCH_MICROSECONDS)
    return times if is_in_range.all() else times.set(~is_in_range, None)


def parse_log_timestamps(timestamps: pl.Series, reference: datetime | None) -> pl.Series:
    """Parse `timestamps` into UTC times, or null. If `reference` is None, use the latest complete timestamp."""
    timestamp = pl.first()
    parsers = [_parse_format(timestamp, "%+"), parse_log_epochs(timestamp)]
    if (is_hadoop := timestamps.str.contains(f"^{HADOOP_TIMESTAMP_PATTERN}$")).any():
        parsers.append(pl.when(is_hadoop).then(_parse_format("20" + timestamp, "%Y%m%d %H%M%S")))
    times = timestamps.to_frame().select(pl.coalesce(parsers)).to_series()
    row_indexes = (times.is_null() & timestamps.is_not_null()).arg_true()
    if row_indexes.is_empty():
        return times
    if reference is not None:
        reference = reference.astimezone(UTC) if reference.tzinfo else reference.replace(tzinfo=UTC)
    fields = map_distinct(timestamps.gather(row_indexes), _parse_log_fields).struct.unnest()
    times.scatter(row_indexes, fields["date"] + fields["time"])
    resolvers: tuple[tuple[pl.Series, _Resolver], ...] = (
        (fields["delimiter"].is_not_null(), _resolve_field_order),
        (fields["month_day"].is_not_null(), _resolve_year),
        (fields["is_dateless"], _resolve_date),
    )
    for mask, resolve in resolvers:
        if mask.any():
            times.scatter(row_indexes.filter(mask), resolve(fields.filter(mask), reference or _get_latest_time(times)))
    return times


def _parse_format(text: pl.Expr, time_format: str) -> pl.Expr:
    return text.str.to_datetime(time_format, time_unit="us", strict=False, cache=False).cast(TIME_DTYPE)


def _parse_text_cells(cells: pl.Series, reference: datetime | None, zone: str) -> pl.Series:
    if zone == "utc" and _ISO_PREFIX_PATTERN.match(str(cells.first(ignore_nulls=True))):
        for time_format in _ISO_FORMATS:
            times = cells.to_frame().select(_parse_format(pl.first(), time_format)).to_series()
            if times.null_count() == cells.null_count():
                return times
    cells = normalize_text(cells)
    is_number = cells.str.contains(NUMBER_PATTERN)
    if is_number.all():
        return parse_numeric_cells(cells)
    times = _parse_formatted_cells(cells, reference, zone)
    if not is_number.any():
        return times
    return times.zip_with(~is_number, parse_numeric_cells(cells.set(~is_number.fill_null(True), None)))


def _parse_fields(timestamps: pl.Series, pattern: str, default_zone: str = "utc") -> pl.DataFrame:
    """Return the columns of `parse_dates`, the `time` of `split_timestamps`, and `is_dateless`."""
    dates, times = split_timestamps(timestamps, pattern, default_zone)
    return parse_dates(dates).with_columns(time=times, is_dateless=dates.is_null() & times.is_not_null())


def _parse_log_fields(timestamps: pl.Series) -> pl.Series:
    return _parse_fields(normalize_text(timestamps), LOG_TIMESTAMP_PATTERN).to_struct()


def _parse_formatted_cells(cells: pl.Series, reference: datetime | None, zone: str) -> pl.Series:
    """Parse `cells` in the one field order that fits them. Raise `FileError` if both orders fit."""
    # A date that periods delimit always has the day first.
    month_first_date = pl.when(pl.col("delimiter") == ".").then("day_first").otherwise("month_first")
    day_first, month_first = _parse_fields(cells, TABLE_TIMESTAMP_PATTERN, zone).select(
        day_first=pl.coalesce("date", "day_first") + pl.col("time"),
        month_first=pl.coalesce("date", month_first_date) + pl.col("time"),
    )
    if day_first.null_count() != month_first.null_count():
        return min(day_first, month_first, key=pl.Series.null_count)
    differs = day_first.ne_missing(month_first)
    if not differs.any():
        return day_first
    candidates = [times.drop_nulls().sort() for times in (day_first, month_first)]
    near_reference_flags = [
        reference is not None and ((times - reference).abs() < _MAX_REFERENCE_DISTANCE).any() for times in candidates
    ]
    # With day and month swapped, data that passes midnight jumps by a month.
    contiguous_flags = [times[-1] - times[0] < timedelta(days=1) for times in candidates]
    for criterion in (near_reference_flags, contiguous_flags):
        if criterion[0] != criterion[1] and not day_first.is_null().ne(month_first.is_null()).any():
            return day_first if criterion[0] else month_first
    raise FileError(
        f"{quote_value(cells.filter(differs)[0])} could have the day or the month first; {TIME_FORMAT_HINT}"
    )


def _resolve_field_order(fields: pl.DataFrame, reference: datetime | None) -> pl.Series:
    """Resolve dates such as 01/02/03 to the order that parses the most rows, then the one closest to `reference`."""
    orders = ["day_first"] if (fields["delimiter"] == ".").all() else ["day_first", "month_first", "year_first"]
    candidates = [fields[order] + fields["time"] for order in orders]
    min_null_count = min(times.null_count() for times in candidates)
    candidates = [times for times in candidates if times.null_count() == min_null_count]
    if all(times.equals(candidates[0]) for times in candidates):
        return candidates[0]
    if reference is None:
        return candidates[0].clear(len(fields))
    return min(candidates, key=lambda times: abs((_get_latest_time(times) or reference) - reference))


def _resolve_year(fields: pl.DataFrame, reference: datetime | None) -> pl.Series:
    return infer_years(fields["month_day"], reference) + fields["time"]


def _resolve_date(fields: pl.DataFrame, reference: datetime | None) -> pl.Series:
    """Return each time of day on the date of `reference`, or on an adjacent date if it would be too distant."""
    if reference is None:
        return pl.Series([None] * len(fields), dtype=TIME_DTYPE)
    time = pl.lit(reference.replace(hour=0, minute=0, second=0, microsecond=0), TIME_DTYPE) + pl.col("time")
    is_too_early = time < reference - _MAX_DATELESS_REFERENCE_DISTANCE
    is_too_late = time > reference + _MAX_DATELESS_REFERENCE_DISTANCE
    return fields.select(time + pl.duration(days=is_too_early.cast(int) - is_too_late.cast(int))).to_series()


def _get_latest_time(times: pl.Series) -> datetime | None:
    latest_time = times.max()
    return latest_time if isinstance(latest_time, datetime) else None

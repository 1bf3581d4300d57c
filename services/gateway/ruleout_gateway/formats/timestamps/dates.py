"""Parse the date part of timestamps. Each distinct date is parsed once, since a file covers few days."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import polars as pl

from ruleout.tables import TIME_DTYPE
from ruleout_gateway.formats.distinct import map_distinct_in_python
from ruleout_gateway.formats.timestamps.syntax import (
    COMPACT_DATE_PATTERN,
    DELIMITED_DATE_PATTERN,
    MONTH_DAY_PATTERN,
    MONTH_NAMES,
)

_MONTH_NUMBER_BY_NAME = {name.lower(): number for number, name in enumerate(MONTH_NAMES, 1)}
_MAX_TIME_AFTER_REFERENCE = timedelta(days=31)


class _ParsedDate(NamedTuple):
    """The interpretations of one date text. Each time is a UTC midnight."""

    date: datetime | None = None
    """Set for a complete date whose field order is certain."""
    month_day: str | None = None
    """Set for a date without a year, as the input of `infer_years`."""
    delimiter: str | None = None
    """Set for a numeric date such as 01/02/03, which has up to three interpretations."""
    day_first: datetime | None = None
    month_first: datetime | None = None
    year_first: datetime | None = None


_PARSED_DATE_DTYPE = pl.Struct(
    dict.fromkeys(_ParsedDate._fields, TIME_DTYPE) | {"month_day": pl.String(), "delimiter": pl.String()}
)


def parse_dates(dates: pl.Series) -> pl.DataFrame:
    """Return the fields of `_ParsedDate` as columns, for the `dates` from `split_timestamps`."""
    return map_distinct_in_python(dates, lambda text: _parse_date(text)._asdict(), _PARSED_DATE_DTYPE).struct.unnest()


def infer_years(month_days: pl.Series, reference: datetime | None) -> pl.Series:
    """Return each of `month_days` as the latest such date up to 31 days after `reference`, by default now."""
    max_date = (reference or datetime.now(UTC)) + _MAX_TIME_AFTER_REFERENCE

    def infer_year(month_day: str) -> datetime | None:
        dates = (_build_date(str(year), *month_day.split("-")) for year in (max_date.year, max_date.year - 1))
        return next((date for date in dates if date and date <= max_date), None)

    return map_distinct_in_python(month_days, infer_year, TIME_DTYPE)


def _parse_date(text: str) -> _ParsedDate:
    text, _, trailing_year = text.partition("|")
    if match := re.fullmatch(COMPACT_DATE_PATTERN, text):
        return _ParsedDate(_build_date(*match.groups()))
    if not trailing_year and (match := re.fullmatch(MONTH_DAY_PATTERN, text)):
        return _ParsedDate(month_day="-".join(match.groups()))
    if not (match := re.fullmatch(DELIMITED_DATE_PATTERN, text)):
        return _ParsedDate()
    first, delimiter, second, third = match.groups("")
    if len(first) == 4 and first.isdigit():
        return _ParsedDate(_build_date(first, second, third))
    year = f"20{third}" if len(third) == 2 else third or trailing_year
    if first.isalpha() or second.isalpha():
        month, day = (first, second) if first.isalpha() else (second, first)
        return _ParsedDate(_build_date(year, month, day)) if year else _ParsedDate(month_day=f"{month}-{day}")
    if not year:
        return _ParsedDate()
    return _ParsedDate(
        delimiter=delimiter,
        day_first=_build_date(year, second, first),
        month_first=_build_date(year, first, second),
        year_first=_build_date(f"20{first:0>2}", second, third) if len(third) == 2 else None,
    )


def _build_date(year: str, month: str, day: str) -> datetime | None:
    """Return the UTC midnight of the date, or None if it is invalid. `month` is a number or a name."""
    try:
        return datetime(int(year), _MONTH_NUMBER_BY_NAME.get(month[:3]) or int(month), int(day), tzinfo=UTC)
    except ValueError:
        return None

"""Parse numeric timestamps: Unix epoch numbers in any unit, and spreadsheet day counts."""

import polars as pl

from ruleout.tables import TIME_DTYPE

NUMBER_PATTERN = r"^[0-9]+(?:[.,][0-9]+|(?:[., ][0-9]{3})+(?:[.,][0-9]+)?|\.[0-9]{9,}e\+?[0-9]+)?$"
LOG_EPOCH_PATTERN = r"(?:1[0-9]|20)[0-9]{8}(?:\.[0-9]+|(?:[0-9]{3}){0,3})"
"""Seconds to nanoseconds, from 2001 to 2036. Another number in a log is more likely an id or a duration."""

_SPREADSHEET_DAY_RANGE = (30_000, 70_000)  # 1982 to 2091
_SPREADSHEET_EPOCH_DAYS = 25_569


def convert_epoch_numbers(numbers: pl.Series) -> pl.Series:
    """Convert epoch numbers or spreadsheet day counts to times.

    The magnitude determines the unit, since seconds and milliseconds overlap only before 1974.
    """
    if not numbers.dtype.is_integer():
        numbers = numbers.cast(pl.Float64)
    number = pl.first()
    if numbers.is_between(*_SPREADSHEET_DAY_RANGE).all():
        micros = ((number - _SPREADSHEET_EPOCH_DAYS).cast(pl.Float64) * 86_400_000).round() * 1000
    else:
        number = number.cast(pl.Int64, strict=False) if numbers.dtype.is_integer() else number
        micros = (
            pl.when(number < 10**11)
            .then(number * 10**6)
            .when(number < 10**14)
            .then(number * 1000)
            .when(number < 10**17)
            .then(number)
            .otherwise(number // 1000)
            .round()
        )
    return numbers.to_frame().select(micros.cast(pl.Int64, strict=False).cast(TIME_DTYPE)).to_series()


def parse_numeric_cells(cells: pl.Series) -> pl.Series:
    """Parse `cells`, which match NUMBER_PATTERN or are null, into times."""
    integers = cells.cast(pl.Int64, strict=False)
    if integers.null_count() == cells.null_count():
        return convert_epoch_numbers(integers)
    parts = cells.str.extract_groups(r"^(?<groups>[0-9]{1,3}(?:[., ][0-9]{3}){3,})(?<rest>.*)$").struct
    ungrouped = parts["groups"].str.replace_all("[., ]", "") + parts["rest"]
    return convert_epoch_numbers(ungrouped.fill_null(cells).str.replace(",", ".").cast(pl.Float64, strict=False))


def parse_log_epochs(timestamps: pl.Expr) -> pl.Expr:
    """Parse the `timestamps` that match LOG_EPOCH_PATTERN. In any unit, the first 16 digits are the microseconds."""
    digits = timestamps.str.replace(".", "", literal=True).str.pad_end(16, "0").str.head(16)
    is_epoch = timestamps.str.contains(f"^{LOG_EPOCH_PATTERN}$")
    return pl.when(is_epoch).then(digits.cast(pl.Int64, strict=False).cast(TIME_DTYPE))

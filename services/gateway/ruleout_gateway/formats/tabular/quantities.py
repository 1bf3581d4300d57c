"""Parse numbers as spreadsheets and dashboards format them, with locale-specific separators and units."""

import re
from dataclasses import dataclass

import polars as pl

from ruleout_gateway.formats.distinct import find_value_indexes, map_distinct
from ruleout_gateway.formats.input_file import FileError, quote_value

_BLANK_PATTERN = (
    r"(?i)^\s*(?:|[-–—?]+|[+-]?(?:nan|inf|infinity|∞)|n/?a|n\.a\.|null|none|nil|undefined|no data|#[a-z/0]+[!?]?)\s*$"  # noqa: RUF001
)
_QUANTITY_PATTERN = (
    r"^(?<sign>[-+(])? ?[$€£¥]?(?<digits>[0-9]+(?:[.,' ][0-9]+)*|[.,][0-9]+)(?<exponent>[eE][-+]?[0-9]+)?"
    r" ?(?<unit>[\p{L}%°$€£¥][\p{L}/ ]*?)?(?<last>[-)])?$"
)
_BATCH_ROW_COUNT = 250_000
_AMBIGUOUS_NUMBER_PATTERN = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_DECIMAL_POINT_PATTERN = r"^(?:[0-9]*|[1-9][0-9]{0,2}(?:[,' ][0-9]{2,3})*[,' ][0-9]{3})(?:\.[0-9]+)?$"
_DECIMAL_COMMA_PATTERN = r"^(?:[0-9]*|[1-9][0-9]{0,2}(?:[.' ][0-9]{3})+)(?:,[0-9]+)?$"

MILLISECONDS_PER_UNIT = {"ns": 1e-6, "μs": 1e-3, "us": 1e-3, "ms": 1.0, "s": 1e3, "min": 6e4, "h": 3.6e6}
_TIME_UNIT_BY_NAME = {
    "nanosecond": "ns",
    "microsecond": "us",
    "millisecond": "ms",
    "second": "s",
    "sec": "s",
    "minute": "min",
}
_DURATION_FACTORS = MILLISECONDS_PER_UNIT | {
    token: MILLISECONDS_PER_UNIT[unit] for token, unit in _TIME_UNIT_BY_NAME.items()
}
_DURATION_FACTORS |= {"hour": 3.6e6, "day": 8.64e7, "week": 6.048e8}
_SIZE_FACTORS = {"b": 1.0, "byte": 1.0} | {
    prefix + suffix: float(base**power)
    for power, prefix in enumerate("kmgtp", 1)
    for suffix, base in (("b", 1000), ("ib", 1024), ("i", 1024))
}
_PERCENT_FACTORS = {"%": 1.0, "percent": 1.0, "ratio": 100.0}
_MULTIPLIERS = {"k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9, "T": 1e12, "Tri": 1e12}


@dataclass(frozen=True)
class ParsedNumbers:
    values: pl.Series
    """Null where the cell was blank or not a number."""
    invalid_cells: pl.Series
    """The non-blank cells that could not be parsed."""


def parse_numbers(cells: pl.Series, names: pl.Series, separator: str) -> ParsedNumbers:
    """Parse `cells` into the unit that each entry of `names` states, defaulting to milliseconds or bytes."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return ParsedNumbers(cells.cast(pl.Float64), pl.Series(dtype=pl.String))
    cells = cells.cast(pl.String)
    if separator != ";" or cells.is_empty():
        floats = cells.cast(pl.Float64, strict=False)
        if floats.null_count() == cells.null_count():
            return ParsedNumbers(floats, cells.clear())
    starts = range(0, len(cells), _BATCH_ROW_COUNT)
    candidates = pl.concat(
        _parse_both_conventions(cells.slice(offset, _BATCH_ROW_COUNT), names.slice(offset, _BATCH_ROW_COUNT))
        for offset in starts
    )
    preferred, fallback = (
        ("point", "comma") if _uses_decimal_point(cells, candidates, separator) else ("comma", "point")
    )
    values = candidates[preferred].fill_null(candidates[fallback])
    failed_cells = cells.filter(values.is_null()).drop_nulls()
    return ParsedNumbers(values, failed_cells.filter(~is_blank(failed_cells)))


def is_blank(cells: pl.Series) -> pl.Series:
    """Return whether each cell is empty or a placeholder for a missing value."""
    return map_distinct(cells, lambda values: values.str.contains(_BLANK_PATTERN)).fill_null(True)


def _parse_both_conventions(cells: pl.Series, names: pl.Series) -> pl.DataFrame:
    """Parse each cell with a decimal point and with a decimal comma. A value is null if the convention does not fit."""
    point = cells.cast(pl.Float64, strict=False)
    comma = cells.str.replace_many({",": ".", ".": ","}).cast(pl.Float64, strict=False)
    row_indexes = (
        (point.is_null() & comma.is_null() & cells.is_not_null()) | cells.str.contains(_AMBIGUOUS_NUMBER_PATTERN)
    ).arg_true()
    if not row_indexes.is_empty():
        formatted = cells.gather(row_indexes)
        distinct_cells = formatted.unique()
        parsed = _parse_quantities(distinct_cells)[find_value_indexes(distinct_cells, formatted)].with_columns(
            name=names.gather(row_indexes)
        )
        factors = parsed.select("unit", "name").drop_nulls().unique()
        factors = factors.with_columns(
            factor=pl.Series([_compute_conversion_factor(*pair) for pair in factors.rows()], dtype=pl.Float64)
        )
        factor = parsed.join(factors, on=["unit", "name"], how="left", maintain_order="left")["factor"].fill_null(1.0)
        point = point.scatter(row_indexes, parsed["point"] * factor)
        comma = comma.scatter(row_indexes, parsed["comma"] * factor)
    return pl.DataFrame({"point": point, "comma": comma})


def _parse_quantities(cells: pl.Series) -> pl.DataFrame:
    normalized_cells = cells.str.normalize("NFKC").str.strip_chars().str.replace_many({"\u2212": "-", "\u2019": "'"})
    digits = pl.col("digits")
    sign = pl.when(pl.col("sign").is_in(["-", "("]) | (pl.col("last") == "-")).then(-1.0).otherwise(1.0)

    def build_value(pattern: str, grouping_pattern: str) -> pl.Expr:
        normalized = digits.str.replace_all(grouping_pattern, "").str.replace(",", ".") + pl.col("exponent").fill_null(
            ""
        )
        return pl.when(digits.str.contains(pattern)).then(normalized.cast(pl.Float64, strict=False) * sign)

    parts = normalized_cells.str.extract_groups(_QUANTITY_PATTERN).struct.unnest()
    unit = pl.col("unit").cast(pl.Categorical)
    return parts.select(
        unit, point=build_value(_DECIMAL_POINT_PATTERN, "[,' ]"), comma=build_value(_DECIMAL_COMMA_PATTERN, "[.' ]")
    )


def _uses_decimal_point(cells: pl.Series, candidates: pl.DataFrame, separator: str) -> bool:
    """Return whether the point is the decimal separator in ambiguous cells such as 1.234 and 1,234.

    Decide from the column's other numbers, then from the cell `separator`. Raise `FileError` if neither decides.
    """
    point, comma = candidates["point"], candidates["comma"]
    ambiguous_cells = cells.filter(point != comma)
    only_point = (point.is_not_null() & comma.is_null()).any()
    only_comma = (comma.is_not_null() & point.is_null()).any()
    if ambiguous_cells.is_empty() or only_point != only_comma:
        return only_point
    has_comma = ambiguous_cells.str.contains(",", literal=True)
    if not only_point and separator == ";" and has_comma.all():
        return False
    if not only_point and separator != ";" and not has_comma.any():
        return True
    # Integers in the same column show that the comma only appears from a thousand up.
    if not only_point and separator == "," and has_comma.all() and ((point == comma) & point.is_finite()).any():
        return True
    raise FileError(
        f"the mark in {quote_value(ambiguous_cells[0])} could set off decimals or thousands; "
        "save the file with commas between cells, a decimal point and no thousands separator"
    )


def _compute_conversion_factor(unit: str, name: str) -> float:
    """Return the factor that converts a value in `unit` to the unit that `name` states."""
    base_unit = re.split(r"[ /]", unit)[0]
    tokens = re.findall(r"[^\W\d_]+|%", re.sub(r"\{.*|(?:/|per[_ ]?)\w+", "", name.lower()))
    for factors in (_DURATION_FACTORS, _SIZE_FACTORS, _PERCENT_FACTORS):
        if (unit_factor := _get_unit_factor(base_unit.lower(), factors)) and base_unit not in _MULTIPLIERS:
            # `latency_min` is a minimum, not minutes.
            target_factors = (_get_unit_factor(token, factors) for token in reversed(tokens[1:]) if token != "min")
            return unit_factor / next(filter(None, target_factors), 1.0)
    return _MULTIPLIERS.get(base_unit, 1.0)


def _get_unit_factor(token: str, factors: dict[str, float]) -> float | None:
    return factors.get(token) or (factors.get(token.removesuffix("s")) if len(token) > 3 else None)

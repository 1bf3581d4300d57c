"""The timestamp grammar. Its patterns match text that `normalize_text` has converted to lowercase."""

import re

import polars as pl

from ruleout.expressions import evaluate_expression
from ruleout_gateway.formats.distinct import map_distinct_in_python

MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

_UNAMBIGUOUS_ZONE_HOURS = (
    {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3, "sast": 2}
    | {"pkt": 5, "wib": 7, "sgt": 8, "hkt": 8, "awst": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}
    | {"nzst": 12, "nzdt": 13, "brt": -3, "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
    | {"akst": -9, "akdt": -8, "hst": -10}
)
# Tables reject an ambiguous zone, but logs are still parsed: BST as British Summer Time, and CST and IST as UTC.
_AMBIGUOUS_ZONE_HOURS = {"bst": 1, "cst": 0, "ist": 0}
ZONE_OFFSET_HOURS = _UNAMBIGUOUS_ZONE_HOURS | _AMBIGUOUS_ZONE_HOURS
ZONE_PATTERN = rf"(?:utc|gmt)? ?[+-][0-9]{{1,2}}(?::?[0-9]{{2}})?|{'|'.join(_UNAMBIGUOUS_ZONE_HOURS)}"

COMPACT_DATE_PATTERN = r"([12][0-9]{3})[-/.]?([01][0-9])[-/.]?([0-3][0-9])"
MONTH_DAY_PATTERN = r"[iwef]?([01][0-9])[-.]?([0-3][0-9])"  # The letter is glog's level.
DELIMITED_DATE_PATTERN = (
    r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]) ?"
    r"([0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/., ]{1,2}([0-9]{4}|[0-9]{1,2}))??"
)
HADOOP_TIMESTAMP_PATTERN = r"[0-9]{2}[01][0-9][0-3][0-9] [0-2][0-9][0-5][0-9][0-5][0-9]"
LOG_TIME_OF_DAY_PATTERN = (
    r"(?<hour>[0-9]{1,2})[:.](?<minute>[0-9]{1,2})[:.](?<second>[0-9]{1,2})(?:[.,:](?<fraction>[0-9]+))?"
)
_TABLE_TIME_OF_DAY_PATTERN = (
    r"(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)?"
)


def remove_capture_groups(pattern: str) -> str:
    """Return `pattern` with every capturing group made non-capturing. `pattern` must not match a parenthesis."""
    return re.sub(r"\((?:\?<\w+>|(?!\?))", "(?:", pattern)


def _build_suffix_pattern(zone_pattern: str) -> str:
    return rf" ?(?<meridiem>[ap]m)? ?(?<zone>{zone_pattern})?(?: (?<year>[0-9]{{4}}))?(?: \(.*\)|\[.*\])?"


_DATE_PATTERN = (
    rf"(?:(?:{'|'.join(WEEKDAY_NAMES).lower()})[a-z]*,? )?"
    rf"(?<date>{remove_capture_groups(f'{COMPACT_DATE_PATTERN}|{MONTH_DAY_PATTERN}|{DELIMITED_DATE_PATTERN}')})"
)
_SEPARATOR_PATTERN = r"[t:_]|,? (?:@ |at |- )?"

TABLE_TIMESTAMP_PATTERN = (
    rf"^{_DATE_PATTERN}(?:(?:{_SEPARATOR_PATTERN}){_TABLE_TIME_OF_DAY_PATTERN}{_build_suffix_pattern(ZONE_PATTERN)})?$"
)
"""A date with an optional time of day."""

LOG_TIMESTAMP_PATTERN = (
    rf"^(?:{_DATE_PATTERN}(?:{_SEPARATOR_PATTERN}|-))?{LOG_TIME_OF_DAY_PATTERN}"
    rf"{_build_suffix_pattern('|'.join([ZONE_PATTERN, *_AMBIGUOUS_ZONE_HOURS]))}$"
)
"""A time of day with an optional date."""

_REWRITE_RULES = (
    (r"\s\s+", " "),
    (
        r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])[t_ -]?([0-2][0-9])([0-5][0-9])([0-5][0-9])($|[^0-9])",
        "${1}-${2}-${3} ${4}:${5}:${6}${7}",
    ),
    (r"^(20[0-9]{2})([01][0-9])([0-3][0-9])$", "${1}-${2}-${3}"),
    # Go repeats the zone's name after the offset.
    (r"( [+-][0-9]{4}) [a-z]{3,5}\b.*$", "${1}"),
)
_ANY_REWRITE_PATTERN = "|".join(pattern for pattern, _ in _REWRITE_RULES)


def normalize_text(timestamps: pl.Series) -> pl.Series:
    """Return `timestamps` in lowercase, with single spaces, and with delimiters in compact forms."""
    if (timestamps.str.len_bytes() != timestamps.str.len_chars()).any():
        timestamps = timestamps.str.normalize("NFKC")
    timestamps = timestamps.str.to_lowercase().str.strip_chars()
    if timestamps.str.contains(_ANY_REWRITE_PATTERN).any():
        for pattern, replacement in _REWRITE_RULES:
            timestamps = timestamps.str.replace_all(pattern, replacement)
    return timestamps


def split_timestamps(timestamps: pl.Series, pattern: str, default_zone: str = "utc") -> pl.DataFrame:
    """Split each of `timestamps` into its `date` text and its `time`, the duration since that date's UTC midnight.

    `time` is null if the timestamp does not match `pattern` or a field is out of range.
    """
    fields = evaluate_expression(timestamps, pl.first().str.extract_groups(pattern)).struct.unnest()
    offset_minutes = map_distinct_in_python(fields["zone"].fill_null(default_zone), _parse_offset_minutes, pl.Int64())
    hour, minute, second = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hour", "minute", "second"))
    if not fields["meridiem"].is_null().all():
        hour = pl.when(pl.col("meridiem").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("meridiem") == "pm"))
    fraction = pl.col("fraction").str.head(6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    microseconds = ((hour * 60 + minute - offset_minutes) * 60 + second) * 10**6 + fraction
    is_match = pl.col("date").is_not_null() | pl.col("hour").is_not_null()
    is_valid = is_match & (hour < 24) & (minute < 60) & (second <= 60)
    return fields.select(
        # A year can follow the time of day, as in the output of `date`.
        date=pl.coalesce(pl.col("date") + "|" + pl.col("year"), "date"),
        time=pl.when(is_valid).then(microseconds).cast(pl.Duration("us")),
    )


def _parse_offset_minutes(zone: str) -> int:
    match = re.search(r"([+-])([0-9]{1,2}?):?([0-9]{2})?$", zone)
    if match is None:
        return ZONE_OFFSET_HOURS[zone] * 60
    sign, hours, minutes = match.groups("0")
    return int(f"{sign}{hours}") * 60 + int(f"{sign}{minutes}")

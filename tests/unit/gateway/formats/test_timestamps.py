import json
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.errors import InputError
from ruleout_gateway.formats.input_file import FileError
from ruleout_gateway.formats.logs.parser import parse_log
from ruleout_gateway.formats.timestamps import parse_time, parse_time_column

EXPECTED_TIME = datetime(2025, 3, 14, 15, 9, 26, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        "2025-03-14T15:09:26Z",
        "2025-03-14 15:09:26",
        " 2025-03-14t15:09:26.000000000z ",
        "2025-03-14T20:39:26+05:30",
        "2025-03-14 20:39:26 +0530",
        "2025-03-14 10:09:26-05",
        "2025-03-14 16:09:26 +0100 CET",
        "2025-03-14 16:09:26 CET",
        "2025-03-14 15:09:26,000",
        "2025/03/14 15:09:26",
        "20250314T150926Z",
        "20250314150926",
        "14.03.2025 15:09:26",
        "14/03/25 15:09:26",
        "3/14/2025, 3:09:26\u202fPM",
        "14 March 2025 15:09:26",
        "14/Mar/2025:08:09:26 -0700",
        "Mar 14, 2025 @ 15:09:26.000",
        "March 14th 2025, 15:09:26",
        "Fri, 14 Mar 2025 15:09:26 GMT",
        "Fri Mar 14 15:09:26 UTC 2025",
        "Fri Mar 14 2025 17:09:26 GMT+0200 (Eastern European Time)",
        "1741964966",
        "1741964966.0",
        "1741964966000",
        "1,741,964,966,000",
        "1741964966000000",
        "1741964966000000000",
        "45730.63155092593",
    ],
)
def test_timestamp_is_parsed_in_common_formats(text):
    assert parse_time(text) == EXPECTED_TIME
    assert parse_time_column(pl.Series([text, None])).to_list() == [EXPECTED_TIME, None]


@pytest.mark.parametrize(
    "text", ["", "soon", "10:05", "1005", "2025-02-30 10:00", "2025-03-14 25:00", "2025-03-14 10:00 IST", "1.74E+09"]
)
def test_invalid_timestamp_is_rejected_with_example(text):
    with pytest.raises(InputError, match="write it like 2025"):
        parse_time(text)


def test_ambiguous_date_is_rejected_with_its_value():
    with pytest.raises(InputError, match="'03/04/2025 10:00' could have the day or the month first"):
        parse_time("03/04/2025 10:00")


@pytest.mark.parametrize(
    ("other_rows", "reference"),
    [(["13/04/2025 10:00"], None), (["04/04/2025 00:01"], None), ([], datetime(2025, 4, 3, tzinfo=UTC))],
    ids=["unambiguous row", "contiguous across midnight", "reference time"],
)
def test_day_month_order_is_inferred_from_context(other_rows, reference):
    assert parse_time_column(pl.Series(["03/04/2025 23:59", *other_rows]), reference)[0].month == 4


def test_column_with_mixed_day_month_order_is_rejected():
    with pytest.raises(FileError, match="day or the month first"):
        parse_time_column(pl.Series(["13/04/2025", "04/14/2025", "01/02/2025"]))


def test_datetime_column_in_other_time_zone_keeps_instant():
    column = pl.Series([EXPECTED_TIME]).dt.convert_time_zone("Asia/Tokyo").dt.cast_time_unit("ns")
    assert parse_time_column(column)[0] == EXPECTED_TIME


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.integers(10**9, 4 * 10**9), min_size=1, max_size=5),
    st.integers(-48, 56),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M:%S %z", "%b %d, %Y %I:%M:%S %p %z", "%d-%b-%Y %H:%M:%S%z"]),
)
def test_formatted_timestamps_round_trip(seconds, quarter_hours, time_format):
    times = [datetime.fromtimestamp(second, timezone(timedelta(minutes=15 * quarter_hours))) for second in seconds]
    assert parse_time_column(pl.Series([time.strftime(time_format) for time in times])).to_list() == times
    for scale in (1, 10**3, 10**6, 10**9):
        assert parse_time_column(pl.Series([second * scale for second in seconds])).to_list() == times


@pytest.mark.parametrize(
    "timestamp",
    [
        "2026-03-14 23:09:26 SGT",
        "2026-03-15 04:09:26 NZDT",
        "2026-03-14 12:09:26 BRT",
        "2026-03-14 23:09:26 UTC+8",
        "2026-03-14 20:39:26 GMT+5:30",
        "2026-03-14 10:09:26 GMT-05:00",
        "Sat Mar 14 2026 16:09:26 GMT+0100",
    ],
)
def test_time_zone_is_parsed_identically_in_tables_and_logs(timestamp):
    instant = datetime(2026, 3, 14, 15, 9, 26, tzinfo=UTC)
    assert (parse_time(timestamp), parse_log(f"{timestamp} paid", "shop")["time"].item()) == (instant, instant)


@pytest.mark.parametrize(
    "timestamp",
    ["2025-03-14 16:09:26 +0100 CET", "March 14th 2025, 15:09:26", "20250314 15:09:26", "14-Mar-25 03:09:26 pm"],
)
def test_json_logs_and_tables_share_one_grammar(timestamp):
    line = json.dumps({"time": timestamp, "msg": "paid"})
    assert (parse_time(timestamp), parse_log(line, "shop")["time"].item()) == (EXPECTED_TIME, EXPECTED_TIME)


@pytest.mark.parametrize("timestamp", ["Mar 14 15:09:26", "0314 15:09:26", "15:09:26", "2025-03-14 16:09:26 BST"])
def test_incomplete_timestamp_is_resolved_in_logs_but_not_in_tables(timestamp):
    assert parse_log(f"{timestamp} paid", "shop", reference=EXPECTED_TIME)["time"].item() == EXPECTED_TIME
    assert parse_time_column(pl.Series([timestamp]), EXPECTED_TIME).to_list() == [None]


@pytest.mark.parametrize("line", ["time=2025-03-14 msg=paid", '{"time": 12345678901, "msg": "paid"}'])
def test_log_field_without_time_of_day_is_not_a_timestamp(line):
    assert parse_log(line, "shop", reference=EXPECTED_TIME)["time"].to_list() == [None]

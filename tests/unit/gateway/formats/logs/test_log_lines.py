import json
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ruleout.model.incident import DataKind
from ruleout.tables import LOG_LEVELS, SCHEMAS
from ruleout_gateway.formats.limits import MAX_MESSAGE_LENGTH
from ruleout_gateway.formats.logs.parser import normalize_logs, parse_log

TIMESTAMP = datetime(2026, 3, 14, 15, 9, 26, tzinfo=UTC)
TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"


def parse_shop_log(text, reference=TIMESTAMP):
    return parse_log(text, "shop", reference=reference)


def build_log_table(messages, **columns):
    nulls = dict.fromkeys(SCHEMAS[DataKind.LOGS], [None] * len(messages))
    rows = nulls | {"component": ["shop"] * len(messages), "message": messages} | columns
    return pl.DataFrame(rows, schema=SCHEMAS[DataKind.LOGS])


@pytest.mark.parametrize(
    ("line", "level"),
    [
        ("2026-03-14T15:09:26Z INFO paid", "info"),
        ("2026-03-14T16:09:26.000+01:00  WARN 1 --- [main] a.B : paid", "warning"),
        ("2026-03-14 15:09:26,000 - shop.pay - ERROR - paid", "error"),
        ("2026-03-14 15:09:26,000 shop CRITICAL paid", "fatal"),
        ("2026-03-14 10:09:26 -0500 [main] DEBUG paid", "debug"),
        ("2026-03-14 20:39:26+05:30 paid", None),
        ("2026-03-14 16:09:26.000 CET [41] LOG:  paid", "info"),
        ("2026-03-14 15:09:26.000 UTC [41] shop@orders FATAL:  paid", "fatal"),
        ("2026-03-14T15:09:26.000000Z 0 [Warning] [MY-010068] [Server] paid", "warning"),
        ("2026-03-14T15:09:26.000Z\terror\tpay/pay.go:12\tpaid", "error"),
        ("2026-03-14T15:09:26.000+0000 E NETWORK  [conn1] paid", "error"),
        ("2026/03/14 15:09:26 [emerg] 7#7: paid", "fatal"),
        ("[2026-03-14 15:09:26.000][12][warning][config] paid", "warning"),
        ("[2026-03-14 15:09:26 +0000] [7] [INFO] paid", "info"),
        ("E, [2026-03-14T15:09:26.000000 #7] ERROR -- : paid", "error"),
        ("INFO 2026-03-14 15:09:26 paid", "info"),
        ("20260314-15:09:26:000|pay|7|paid", None),
        ("[Sat Mar 14 15:09:26.000000 2026] [core:error] [pid 7] paid", "error"),
        ('10.0.0.1 - ann [14/Mar/2026:08:09:26 -0700] "GET /paid HTTP/1.1" 200 5', None),
        ("14-Mar-2026 15:09:26.000 SEVERE [main] paid", "error"),
        ("1:M 14 Mar 2026 15:09:26.000 # paid", "warning"),
        ("Mar 14, 2026 3:09:26 PM a.B paid", None),
        ("Sat, 14 Mar 2026 15:09:26 GMT paid", None),
        ("03/14/2026 3:09:26 PM paid", None),
        ("14.03.2026 15:09:26 paid", None),
        ("26/03/14 15:09:26 INFO a.B: paid", "info"),
        ("260314 150926 12 WARN a.B: paid", "warning"),
        ("03-14 15:09:26.000  17  23 E Pay: paid", "error"),
        ("[15:09:26 WRN] paid", "warning"),
        ("2026-03-14 15:09:26 fail: Shop.Pay[13] paid", "error"),
        ("[15:09:26] warn: Shop.Pay[13] paid", "warning"),
        ("[2026-03-14T15:09:26.000000+00:00] app.ERROR: paid [] []", "error"),
        ("[2026-03-14 15:09:26] production.WARNING: paid", "warning"),
        ("[2026-03-14 15:09:26,000: ERROR/ForkPoolWorker-1] paid", "error"),
        ("[14-Mar-2026 15:09:26 UTC] PHP Fatal error:  paid", "error"),
        ("[14-Mar-2026 15:09:26 UTC] PHP Warning:  paid", "warning"),
        ("ERRO[2026-03-14T15:09:26Z] paid", "error"),
        ("Mar 14, 2026 3:09:26 PM a.Pay run\nSEVERE: paid", "error"),
        ("Mar 14, 2026 3:09:26\u202fPM a.Pay run\nINFO: paid", "info"),
        ("1773500966.000 paid", None),
        ("E0314 15:09:26.000000       1 pay.go:12] paid", "error"),
        ("Mar 14 15:09:26 box pay[7]: paid", None),
        ("<11>Mar 14 15:09:26 box pay: paid", "error"),
        ('<164>1 2026-03-14T15:09:26Z box pay 7 ID1 [a@1 b="c"] paid', "warning"),
        ("2026-03-14T15:09:26+00:00 box pay[7]: error: paid", "error"),
        ('time="2026-03-14T15:09:26Z" level=warn msg="paid"', "warning"),
        ("level=error ts=2026-03-14T15:09:26.000Z caller=pay.go:12 msg=paid", "error"),
        ("Mar\xa014\xa015:09:26\xa0box\xa0pay[7]:\xa0paid", None),
        ('{"level":50,"time":1773500966000,"msg":"paid"}', "error"),
        ('{"timestamp": 1773500966.0, "severity": "INFO", "message": "paid"}', "info"),
        ('{"t":{"$date":"2026-03-14T15:09:26.000+00:00"},"s":"W","msg":"paid"}', "warning"),
        ('{"@t":"2026-03-14T15:09:26Z","@l":"Fatal","@m":"paid"}', "fatal"),
        ('2026-03-14T15:09:26.000000000Z stderr F {"level":"error","msg":"paid"}', "error"),
        ('{"log":"level=info msg=paid\\n","stream":"stdout","time":"2026-03-14T15:09:26Z"}', "info"),
        ("[pod/shop-1/app] 2026-03-14T15:09:26Z W0314 15:09:26.0 1 a.go:1] paid", "warning"),
        ("shop-1  | \x1b[32m2026-03-14 15:09:26 INFO\x1b[0m paid", "info"),
    ],
)
def test_parser_extracts_time_and_level_from_each_format(line, level):
    row = parse_shop_log(line).row(0, named=True)
    assert (row["time"], row["level"]) == (TIMESTAMP, level)
    assert "paid" in row["message"]


@pytest.mark.parametrize(
    "line",
    ["moved to ERROR state", "trip on Date: 2026-03-14 15:09:26", "GET /error 200", "no info here", "1.2.3 is out"],
)
def test_words_and_dates_in_message_are_not_parsed_as_level_or_time(line):
    assert parse_shop_log(line).select("time", "level", "message").row(0) == (None, None, line)


@pytest.mark.parametrize(
    ("line", "reference", "time"),
    [
        ("Dec 31 23:59:00 box a: b", "2027-01-01T00:05Z", "2026-12-31T23:59Z"),
        ("Jan  1 00:01:00 box a: b", "2026-12-31T23:55Z", "2027-01-01T00:01Z"),
        ("23:59:00 b", "2027-01-01T00:05Z", "2026-12-31T23:59Z"),
        ("01/02/2026 10:00:00 b", "2026-02-01T12:00Z", "2026-02-01T10:00Z"),
        ("01/02/2026 10:00:00 b", "2026-01-02T12:00Z", "2026-01-02T10:00Z"),
    ],
)
def test_reference_time_resolves_incomplete_timestamp(line, reference, time):
    assert parse_shop_log(line, datetime.fromisoformat(reference))["time"].item() == datetime.fromisoformat(time)


@pytest.mark.parametrize(
    "line", ["01/02/2026 10:00:00 b", "10:00:00 b", "2026-02-31 10:00:00 b", "2026-02-01 29:00:00 b"]
)
def test_ambiguous_or_invalid_date_is_null(line):
    assert parse_shop_log(line, None)["time"].to_list() == [None]


def test_json_line_retains_diagnostic_fields():
    fields = {"err": {"message": "refused"}, "level": "error", "trace_id": TRACE_ID, "msg": 'café "x"', "status": 502}
    row = parse_shop_log(json.dumps(fields)).row(0, named=True)
    assert (row["message"], row["trace_id"]) == ('café "x" err={"message":"refused"} status=502', TRACE_ID)


def test_json_line_with_trailing_comma_is_parsed():
    assert parse_shop_log('  {"level":"info","msg":"paid"},')["message"].item() == "paid"


def test_logfmt_line_retains_diagnostic_fields():
    assert (
        parse_shop_log('level=error err="no route" msg="pay failed" n=2')["message"].item()
        == 'pay failed err="no route" n=2'
    )


def test_partial_lines_are_joined_per_stream():
    parts = ['stdout P {"level":"error",', "stderr F other", 'stdout F "msg":"paid"}', "stdout F next"]
    table = parse_shop_log("\n".join(f"2026-03-14T15:09:26Z {part}" for part in parts))
    assert table.select("message", "stream", "level").rows() == [
        ("paid", "stdout", "error"),
        ("other", "stderr", None),
        ("next", "stdout", None),
    ]


STACK_TRACES = {
    "java": "ERROR a.Pay - failed\njava.lang.IllegalStateException: no\n\tat a.Pay.run(Pay.java:3)\n"
    "Caused by: java.io.IOException: gone\n\tat a.Io.read(Io.java:9)\n\t... 4 more",
    "python": "ERROR:pay:failed\nTraceback (most recent call last):\n"
    '  File "a.py", line 1, in run\n    go()\n    ^^^^\n'
    "KeyError: 'id'\nDuring handling of the above exception, another exception occurred:\n"
    'Traceback (most recent call last):\n  File "a.py", line 3, in run\n    raise Gone(x)\nshop.Gone: no',
    "go": "panic: runtime error: index out of range\ngoroutine 1 [running]:\nmain.(*Pay).run(0x0, {0x1, 0x2})\n"
    "\t/app/pay.go:12 +0x1d\ncreated by main.main in goroutine 1\n\t/app/main.go:5 +0x2\nexit status 2",
    "node": "TypeError: x is not a function\n    at run (/app/a.js:1:2)\n    at /app/b.js:3:4\n"
    "    at async main (/app/c.js:5:6)",
    "dotnet": "fail: Shop.Pay[13]\n      Could not pay\n      System.InvalidOperationException: no\n"
    "       ---> System.IO.IOException: gone\n         at Shop.Io.Read(String key)\n"
    "         --- End of inner exception stack trace ---",
}


@pytest.mark.parametrize("trace", STACK_TRACES.values(), ids=STACK_TRACES)
@pytest.mark.parametrize(
    "prefix", ["", "2026-03-14T15:09:26Z ", "2026-03-14T15:09:26Z stderr F ", "Mar 14 15:09:26 a b[1]: "]
)
def test_stack_trace_is_joined_into_one_row(trace, prefix):
    table = parse_shop_log("\r\n".join(prefix + line for line in f"INFO a\n{trace}\n\n{trace}\nthen b".split("\n")))
    assert table["message"].str.strip_prefix("a b[1]: ").to_list() == ["INFO a", trace, trace, "then b"]
    assert table["level"][1] in ("error", "fatal")


@pytest.mark.parametrize("trace", STACK_TRACES.values(), ids=STACK_TRACES)
def test_unindented_trace_is_joined_across_interleaved_rows(trace):
    lines = [line.strip() for line in trace.split("\n")]
    messages = [message for line in lines for message in (line, "tick")]
    table = normalize_logs(build_log_table(messages, component=["shop", "clock"] * len(lines)))
    assert table["message"].to_list() == ["\n".join(lines)] + ["tick"] * len(lines)


def test_java_util_logging_header_timestamp_applies_only_to_next_message():
    header, trace = (
        "Mar 14, 2026 3:09:26 PM a.Pay run",
        "java.lang.IllegalStateException: no\n\tat a.Pay.run(Pay.java:3)",
    )
    table = parse_shop_log(f"{header}\nSEVERE: failed\n{trace}\n\n{header}\nINFO: paid\nWARNING: another writer")
    assert table.select("time", "level", "message").rows() == [
        (TIMESTAMP, "error", f"a.Pay run\nSEVERE: failed\n{trace}"),
        (TIMESTAMP, "info", "a.Pay run\nINFO: paid"),
        (None, "warning", "WARNING: another writer"),
    ]


@pytest.mark.parametrize("has_timestamps", [True, False])
def test_shuffled_table_rows_are_not_joined(has_timestamps):
    messages = ([f"INFO served {n}" for n in range(20)] + STACK_TRACES["java"].split("\n")) * 10
    times = [TIMESTAMP + timedelta(milliseconds=n) if has_timestamps else None for n in range(len(messages))]
    table = build_log_table(messages, time=times).sample(fraction=1, shuffle=True, seed=1)
    assert normalize_logs(table)["message"].equals(table["message"])


def test_normalization_fills_null_columns_and_preserves_existing_values():
    line = json.dumps({"severity": "info", "time": "2026-03-14T15:09:26Z", "traceId": TRACE_ID, "message": "paid"})
    earlier_time = TIMESTAMP - timedelta(hours=1)
    table = build_log_table([line, line], level=[None, " Debug"], time=[None, earlier_time], trace_id=[None, "t"])
    assert normalize_logs(table).select("level", "time", "trace_id").rows() == [
        ("info", TIMESTAMP, TRACE_ID),
        ("debug", earlier_time, "t"),
    ]


def test_long_indented_listing_preserves_all_lines():
    lines = ["settings:", *(f"  key{n} = on" for n in range(400))]
    assert "".join(parse_shop_log("\n".join(lines))["message"]).count("= on") == 400


def test_oversized_line_is_truncated_and_adjacent_lines_are_preserved():
    table = parse_shop_log(f"INFO a\nERROR {'x' * 2_000_000}\nFATAL b")
    assert table["level"].to_list() == ["info", "error", "fatal"]
    assert table["message"].str.len_chars().max() == MAX_MESSAGE_LENGTH


FRAGMENTS = [
    *'\n\n \t"\\{}[]:=,',
    "2026-03-14T15:09:26Z ",
    "stdout P ",
    "Mar 14 15:09:26 ",
    "99/99/99 1:2:3 ",
    '{"msg":"',
]
FRAGMENTS += ['{"log":"', "level=", "<999>1 ", "at a(", "ERROR", "\\ud800", "1773500966", "+19:99", "10:00:00"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=25).map("".join)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(TEXTS)
@example("0\r0\r0")
def test_any_text_yields_valid_table(text):
    # A carriage return ends a line in a file that has no line feed.
    line_count = text.count("\n" if "\n" in text else "\r") + 1
    rows = build_log_table([*text.split("\n"), None])
    for table, max_row_count in ((parse_shop_log(text), line_count), (normalize_logs(rows), len(rows))):
        assert table.schema == SCHEMAS[DataKind.LOGS]
        assert set(table["level"].drop_nulls()) <= set(LOG_LEVELS)
        assert len(table) <= max_row_count


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\x1b"), max_size=30), st.booleans())
@example("\xa0", False)
@example("\xa0", True)
def test_json_message_round_trips_with_any_escaping(text, ascii_only):
    line = json.dumps({"level": "info", "message": f"a{text}z"}, ensure_ascii=ascii_only)
    # A literal no-break space becomes a space in every log format, because text copied from a web page has them.
    expected_text = text if ascii_only else text.replace("\xa0", " ")
    assert parse_shop_log(line)["message"].to_list() == [f"a{expected_text}z"]

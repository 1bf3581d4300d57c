import csv
import io
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.errors import InputError
from ruleout_gateway.formats import file_io

T0 = datetime(2025, 3, 14, 10, tzinfo=UTC)
TIMESTAMP = "2025-03-14 10:00:00"
SPAN_HEADER = "time,component,operation,trace_id,span_id,parent_id,duration_ms,error\n"


def get_metric_rows(incident_data):
    assert incident_data.problems == ()
    return incident_data.tables["metrics"].select("component", "metric", "instance", "value").rows()


def build_long_csv(cells, separator=",", metric="load"):
    rows = [["time", "component", "metric", "value"]]
    rows += [[1741946400 + index, "cart", metric, cell] for index, cell in enumerate(cells)]
    return format_csv(rows, delimiter=separator)


def format_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    cents=st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=6),
    number_separators=st.sampled_from(["_.", ",.", "_,", ".,", "\u00a0,", "'."]),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    format_header=st.sampled_from([str, str.upper, " {} ".format]),
    leading_rows=st.sampled_from(
        [[], [["Shop, last hour"], []], [["Service", "cart"], ["Date", "2025-03-14"]], [["sep=,"]]]
    ),
    trailing_rows=st.sampled_from([[], [[], ["", "", "", ""]], [["Total", "", "", "12"]]]),
    column_order=st.permutations(range(4)),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    name=st.sampled_from(["metrics.csv", "Export (1).CSV.gz", "data.txt"]),
)
def test_csv_variants_parse_to_same_table(
    read_files,
    cents,
    number_separators,
    separator,
    line_end,
    quoting,
    format_header,
    leading_rows,
    trailing_rows,
    column_order,
    encoding,
    name,
):
    samples = [(T0 + timedelta(minutes=index), "cart", "load", cent / 100, None) for index, cent in enumerate(cents)]
    locale_table = str.maketrans({",": number_separators[0].strip("_"), ".": number_separators[1]})
    rows = [[format_header(column) for column in ("time", "component", "metric", "value")]]
    rows += [
        [f"{time:%d.%m.%Y %H:%M}", *names, f"{value:,.2f}".translate(locale_table)]
        for time, *names, value, _ in samples
    ]
    rows = leading_rows + [[row[index] for index in column_order] for row in rows] + trailing_rows
    text = format_csv(rows, delimiter=separator, lineterminator=line_end, quoting=quoting)
    incident_data = read_files({name: text.encode(encoding)})
    assert (incident_data.tables["metrics"].rows(), incident_data.problems) == (samples, ())


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.text('ab ,;"\né#', min_size=1, max_size=30).map("x{}x".format), min_size=1, max_size=30),
    st.integers(150, 300),
)
def test_quoted_text_is_preserved_across_block_boundaries(read_files, summaries, block_bytes):
    rows = [[1741946400 + index, "cart", "deploy", summary] for index, summary in enumerate(summaries)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(file_io, "BLOCK_BYTES", block_bytes)
        incident_data = read_files({"changes.csv": format_csv([["time", "component", "kind", "summary"], *rows])})
    assert incident_data.tables["changes"]["summary"].to_list() == summaries


def test_metrics_table_is_independent_of_block_size(read_files, monkeypatch):
    rows = [f"{1741946400 + index // 20};svc-{index % 20};load;{index % 3},5\n" for index in range(3000)]
    files = {"metrics.csv": "time;component;metric;value\n" + "".join(rows)}
    single_block_table = read_files(files).tables["metrics"]
    monkeypatch.setattr(file_io, "BLOCK_BYTES", 20_000)
    assert single_block_table.height == 3000
    assert read_files(files).tables["metrics"].equals(single_block_table)


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1,234", "0,5"], ",", [1.234, 0.5]),
        (["1,234", "12.5"], ";", [1234, 12.5]),
        (["1,234", "999"], ",", [1234, 999]),
        (["1,234"], ";", [1.234]),
        (["1.234", "1.234.567"], ";", [1234, 1234567]),
        (["1.234"], ",", [1.234]),
        (["\u22125", "(6)", "7-", "1,5E+03"], ";", [-5, -6, -7, 1500]),
        (["NaN", "inf", "", "n/a", "#DIV/0!", "-", "3"], ",", [3]),
    ],
)
def test_number_format_is_inferred_from_column(read_files, cells, separator, values):
    assert [row[-1] for row in get_metric_rows(read_files({"metrics.csv": build_long_csv(cells, separator)}))] == values


@pytest.mark.parametrize(("cells", "separator"), [(["1.234", "999"], ";"), (["1,234"], "\t"), (["1,234"], ",")])
def test_ambiguous_number_is_rejected_with_its_value(read_files, cells, separator):
    with pytest.raises(InputError, match=f"metrics.csv: the mark in '{cells[0]}' could set off decimals or thousands"):
        read_files({"metrics.csv": build_long_csv(cells, separator)})


@pytest.mark.parametrize(
    ("metric", "cells", "values"),
    [
        ("latency", ["950 ms", "1.20 s", "500 µs", "2 mins"], [950, 1200, 0.5, 120_000]),
        ("request_seconds", ["950 ms", "1.20 s"], [0.95, 1.2]),
        ("memory", ["512 MiB", "1 GiB", "2 kB/s"], [2**29, 2**30, 2000]),
        ("memory (MiB)", ["512 MiB", "1 GiB"], [512, 1024]),
        ("cpu", ["45.5%", "7 %"], [45.5, 7]),
        ("error_ratio", ["50%"], [0.5]),
        ("requests", ["950 req/s", "1.20K req/s", "2 Mil"], [950, 1200, 2e6]),
    ],
)
def test_cell_units_are_converted_to_one_scale(read_files, metric, cells, values):
    assert [
        row[-1] for row in get_metric_rows(read_files({"metrics.csv": build_long_csv(cells, metric=metric)}))
    ] == pytest.approx(values)


@pytest.mark.parametrize(
    ("name", "headers", "expected"),
    [
        ("m.csv", ["cart_cpu", "cart_latency_p99"], [("cart", "cpu"), ("cart", "latency_p99")]),
        ("m.csv", ["CART_CPU", "WEB_CPU"], [("cart", "cpu"), ("web", "cpu")]),
        ("m.csv", ["pay_api_cpu", "pay_db_cpu", "web_cpu"], [("pay_api", "cpu"), ("pay_db", "cpu"), ("web", "cpu")]),
        ("m.csv", ["redis-cart.cpu", "10.0.0.7.cpu"], [("redis-cart", "cpu"), ("10.0.0.7", "cpu")]),
        ("m.csv", ["cart - CPU (%)", "load balancer - 5xx"], [("cart", "CPU (%)"), ("load balancer", "5xx")]),
        (
            "m.csv",
            ["A::B_latency_max", "A::B_errors_max", "web_latency_max"],
            [("A::B", "latency_max"), ("A::B", "errors_max"), ("web", "latency_max")],
        ),
        ("m.csv", ["cpu_cart", "cpu_web"], [("cart", "cpu"), ("web", "cpu")]),
        ("m.csv", ["cart-cpu", "pay-api-error-rate"], [("cart", "cpu"), ("pay-api", "error-rate")]),
        ("m.csv", ["node-1_cpu", "node-2_cpu"], [("node-1", "cpu"), ("node-2", "cpu")]),
        ("cart.csv", ["cpu_usage", "http_requests_total"], [("cart", "cpu_usage"), ("cart", "http_requests_total")]),
        ("CPU-data-as-joinbyfield-2025-03-14 10_05_00.csv", ["web", "pay_api"], [("web", "CPU"), ("pay_api", "CPU")]),
        ("latency.csv", ["web", "rate-limiter"], [("web", "latency"), ("rate-limiter", "latency")]),
        ("cpu.csv", ["pay_api", "cart_api"], [("pay_api", "cpu"), ("cart_api", "cpu")]),
        ("cpu.csv", ["cart-7d9f8b6c5d-x2x4z"], [("cart", "cpu")]),
        ("cpu.csv", ['{pod="db-0"}', 'up{job="web", code="500"}'], [("db", "cpu"), ("web", 'up{code="500"}')]),
    ],
)
def test_wide_header_is_split_into_component_and_metric(read_files, name, headers, expected):
    incident_data = read_files({name: format_csv([["Time", *headers], [TIMESTAMP, *range(len(headers))]])})
    assert [row[:2] for row in get_metric_rows(incident_data)] == expected


@pytest.mark.parametrize(
    "files",
    [
        {"m.csv": f"time,service,cpu,memory\n{TIMESTAMP},cart,1,2\n"},
        {"m.csv": f",cart,,web,\ntime,cpu,memory,cpu,memory\n{TIMESTAMP},1,2,,\n"},
        {"m.csv": f"Series;Time;Value\ncart cpu;{TIMESTAMP};1\ncart memory;{TIMESTAMP};2\n"},
        {"m.csv": f"Time,__name__,job,Value\n{TIMESTAMP},cpu,cart,1\n{TIMESTAMP},memory,cart,2\n"},
        {"m.csv": f"time,component,metric,value,note\n{TIMESTAMP},cart,cpu,1,ok\n{TIMESTAMP},cart,memory,2,high\n"},
        {"m.csv": "Date,Time (UTC+1),cart_cpu,cart_memory\n14.03.2025,11:00,1,2\n"},
        {"m.csv": f'time, component, metric, value\n{TIMESTAMP}, "cart", cpu, 1\n{TIMESTAMP}, cart , memory, 2\n'},
        {"m.parquet": pl.DataFrame({"Timestamp": [1741946400000], "cart_cpu": [1], "cart_memory": [2.0]})},
        {"metrics.json": [{"time": TIMESTAMP, "component": "cart", "cpu": 1, "memory": 2}]},
        {"a.csv": f"time,cart_cpu\n{TIMESTAMP},1\n", "b.csv": f"time,cart_cpu,cart_memory\n{TIMESTAMP},1,2\n"},
    ],
)
def test_alternative_layouts_yield_same_samples(read_files, files):
    incident_data = read_files(files)
    assert incident_data.tables["metrics"].rows() == [(T0, "cart", "cpu", 1, None), (T0, "cart", "memory", 2, None)]
    assert incident_data.problems == ()


def test_column_that_distinguishes_series_becomes_label(read_files):
    text = (
        "time,component,metric,value,code\n"
        f"{TIMESTAMP},cart,calls,9,200\n{TIMESTAMP},cart,calls,1,500\n{TIMESTAMP},cart,cpu,3,\n"
    )
    assert [row[1] for row in get_metric_rows(read_files({"metrics.csv": text}))] == [
        'calls{code="200"}',
        'calls{code="500"}',
        "cpu",
    ]


def test_replicas_with_same_legend_remain_separate_series(read_files):
    incident_data = read_files({"cpu.csv": f"Time,cart,cart\n{TIMESTAMP},1,1\n"})
    assert get_metric_rows(incident_data) == [("cart", "cpu", "cart #1", 1), ("cart", "cpu", "cart #2", 1)]


@pytest.mark.parametrize("column", ["time", "component", "metric", "value"])
@pytest.mark.parametrize("name", ["metrics.csv", "metrics.parquet"])
def test_missing_column_is_named_in_error(read_files, name, column):
    table = pl.DataFrame({"time": [T0], "component": "cart", "metric": "db_connections", "value": 1}).drop(column)
    with pytest.raises(InputError, match=f"{name}: is missing the column '{column}'"):
        read_files({name: table.write_csv() if name.endswith("csv") else table})


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ("noon,cart,load,2", "1 cell left out: 'noon' in column 'time' is not a time"),
        (f"{TIMESTAMP},cart,load,about 2", "1 cell left out: 'about 2' is not a number"),
        (f"{TIMESTAMP},,load,2", "1 row left out for having no component"),
        (f"{TIMESTAMP},cart,load,2,5", f"1 row left out: '{TIMESTAMP},cart,load,2,5' has more cells than the header"),
    ],
)
def test_invalid_row_is_skipped_and_reported(read_files, row, expected_message):
    incident_data = read_files({"metrics.csv": build_long_csv([1]) + row})
    assert incident_data.tables["metrics"]["value"].to_list() == [1]
    [problem] = incident_data.problems
    assert problem.kind == "metrics"
    assert problem.text.startswith(f"metrics.csv: {expected_message}")


@pytest.mark.parametrize(
    "text",
    [
        SPAN_HEADER + f"{TIMESTAMP},web,GET /,7,1,,1500,false\n{TIMESTAMP},db,query,7,2,1,2.5,true\n",
        SPAN_HEADER + f"{TIMESTAMP},web,GET /,7,1,0000,1.5 s,No\n{TIMESTAMP},db,query,7,2,1.0,2.5 ms,YES\n" * 2,
        "Start Time,Service,Span Name,TraceId,SpanId,ParentSpanId,Duration (µs),Status Code\n"
        f"{TIMESTAMP},web,GET /,7,1,,1500000,Unset\n{TIMESTAMP},db,query,7,2,1,2500,STATUS_CODE_ERROR\n",
        SPAN_HEADER.replace("_ms", "")
        + f",,,,,,s,\n{TIMESTAMP},web,GET /,7,1,,1.5,0\n{TIMESTAMP},db,query,7,2,1,0.0025,1\n",
    ],
)
def test_spans_are_parsed_with_alternative_column_names_and_units(read_files, text):
    incident_data = read_files({"export.csv": text})
    assert incident_data.problems == ()
    assert incident_data.tables["spans"].rows() == [
        (T0, "web", "GET /", "7", "1", None, 1500, False),
        (T0, "db", "query", "7", "2", "1", 2.5, True),
    ]


def test_duration_without_unit_is_rejected(read_files):
    with pytest.raises(InputError, match="'duration' has no unit; name it duration_ms"):
        read_files({"spans.csv": SPAN_HEADER.replace("_ms", "") + f"{TIMESTAMP},web,GET /,7,1,,1500,\n"})


def test_log_table_retains_duplicates_and_rows_without_timestamp(read_files):
    table = read_files({"cart.csv": "Time,Line\n,pool is full\n,pool is full\n"}).tables["logs"]
    assert table.select("time", "component", "message").rows() == [(None, "cart", "pool is full")] * 2


def test_component_names_are_matched_case_insensitively_across_files(read_files):
    wide_csv = f"Time,Redis Cart Cpu,Web Cpu,Db Cpu\n{TIMESTAMP},1,2,3\n"
    edges = "caller,callee\nweb,redis-cart\nWEB,db\n"
    incident_data = read_files({"m.csv": wide_csv, "topology.csv": edges, "incident.json": {"service": "web"}})
    assert incident_data.tables["metrics"]["component"].to_list() == ["redis-cart", "web", "db"]
    assert incident_data.tables["topology"].rows() == [("web", "redis-cart"), ("web", "db")]


def test_case_variants_in_one_file_remain_separate_components(read_files):
    incident_data = read_files(
        {"metrics.csv": f"time,component,metric,value\n{TIMESTAMP},Web,cpu,1\n{TIMESTAMP},web,cpu,2\n"}
    )
    assert [row[0] for row in get_metric_rows(incident_data)] == ["Web", "web"]

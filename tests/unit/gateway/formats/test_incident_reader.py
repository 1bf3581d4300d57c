import gzip
import io
import json
import os
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.errors import InputError
from ruleout.model.incident import DataKind, Incident
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.file_io import read_text
from ruleout_gateway.formats.incident_reader import read_incident

T0 = datetime(2025, 3, 14, 10, tzinfo=UTC)
METRICS = "time,component,metric,value\n1741946400,cart,cpu,1\n"
LOG = "2025-03-14T10:00:00Z ERROR no route\n"
OBJECT = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"


def build_parquet(**columns):
    data = io.BytesIO()
    pl.DataFrame(columns).write_parquet(data)
    return data.getvalue()


SAMPLES = {
    "metrics.csv": METRICS.encode(),
    "cpu.csv": b'Time;cart;"{pod=""db-0""}"\n14.03.2025 10:00;1,5 %;2\n',
    "logs.parquet": build_parquet(time=[T0], component=["cart"], message=["no route"]),
    "incident.json": b'{"title": "slow", "started_at": "2025-03-14T10:00:00Z"}',
    "q.json": b'{"data":{"resultType":"matrix","result":[{"metric":{"job":"a"},"values":[[1741946400,"1"]]}]}}',
    "t.json": b'{"data":[{"spans":[{"traceID":"1","spanID":"2","startTime":1741946400000000,"duration":1}]}]}',
    "k.yaml": OBJECT.encode(),
    "cart.log.gz": gzip.compress(LOG.encode(), mtime=0),
}


def test_directory_yields_data_kinds_and_source_files(read_files):
    incident_data = read_files(SAMPLES | {"README.md": "# Notes", "notes.txt": "ask Kim", ".DS_Store": b"\x01\x02"})
    assert incident_data.incident == Incident(title="slow", started_at=T0)
    assert incident_data.origins == {
        "metrics": "cpu.csv, metrics.csv, q.json",
        "logs": "cart.log.gz, logs.parquet",
        "spans": "t.json",
        "kubernetes": "k.yaml",
        "identities": "cart.log.gz",
    }
    assert incident_data.problems == ()


def test_incident_file_alone_is_valid_input(read_files):
    incident_data = read_files({"incident.json": {"Title": "slow", "started_at": 1741946400000, "captured_at": "noon"}})
    assert (incident_data.incident, incident_data.tables) == (Incident(title="slow", started_at=T0), {})
    assert "incident.json: captured_at: 'noon' is not a date and time" in incident_data.problems[0].text


def test_table_without_rows_is_empty_and_reports_no_problem(read_files):
    headers = {
        "metrics.csv": "time,component,metric,value",
        "spans.csv": "time,component,operation,trace_id,span_id,parent_id,duration_ms,error\n",
        "logs.parquet": build_parquet(time=[], component=[], message=[]),
        "changes.csv": "time,component,kind,summary\n",
        "topology.csv": "caller,callee\n",
        "identities.csv": "component,attribute,value,source\n",
        "kubernetes.json": {"apiVersion": "v1", "kind": "List", "items": []},
    }
    incident_data = read_files(headers)
    assert incident_data.problems == ()
    assert {kind: table.height for kind, table in incident_data.tables.items()} == dict.fromkeys(DataKind, 0)


@pytest.mark.parametrize(
    ("name", "component"),
    [
        ("logs/cart.log", "cart"),
        ("logs/api.v2.log.1.gz", "api.v2"),
        ("logs/cart/stdout.log", "cart"),
        ("cart.txt", "cart"),
        (f"db-0_shop_postgres-{'0a' * 32}.log", "db-0"),
    ],
)
def test_log_component_is_derived_from_path(read_files, name, component):
    assert read_files({name: LOG}).tables["logs"]["component"].to_list() == [component]


@pytest.mark.parametrize("text", ["it broke\n", '{"level":"error","object":{"apiVersion":"v1"}}\n', "a, b\nc, d\n"])
def test_single_text_file_is_parsed_as_log(save_files, text):
    assert list(read_incident(save_files({"worker": text}) / "worker").tables) == ["logs", "identities"]


BAD_FILES = [
    ("spans.parquet", SAMPLES["logs.parquet"][:-20], "spans", "is a parquet file that is damaged or cut short"),
    ("spans.parquet", "text", "spans", "is not a parquet file"),
    ("spans.csv", "", "spans", "is empty"),
    ("spans.csv", bytes(range(256)), "spans", "is not text"),
    ("topology.csv", "caller\nweb\n", "topology", "is missing the column 'callee'"),
    ("changes.csv", 'time,component,kind,summary\n1,a,b,"open\n2,a,b,c', "changes", "has a quote that is not closed"),
    ("kubernetes.json", '{"apiVersion": "v1", "items": [', "kubernetes", "is not valid JSON"),
    ("k.yaml", OBJECT + "data: [", "kubernetes", "is not valid YAML at line"),
    ("logs/cart.log.gz", SAMPLES["cart.log.gz"][:-9], "logs", "is a gzip file that is damaged or cut short"),
    ("logs/cart.log", "Error from server (Forbidden): no\n", "logs", "holds kubectl's error 'no', not a log"),
    ("incident.json", "{", None, "is not valid JSON"),
    ("spans.json", '{"count": 0}', "spans", "is missing the column 'time'"),
    ("other.json", "[1, 2]", None, "is not JSON from Prometheus"),
    ("book.xlsx", b"PK", None, "is a workbook; save the sheet as CSV"),
]


@pytest.mark.parametrize(
    ("name", "content", "kind", "expected_message"), BAD_FILES, ids=[case[-1] for case in BAD_FILES]
)
def test_invalid_file_is_reported_among_valid_files_and_raises_when_alone(
    read_files, name, content, kind, expected_message
):
    incident_data = read_files({name: content, "metrics.csv": METRICS})
    [problem] = incident_data.problems
    assert (list(incident_data.tables), problem.kind) == (["metrics"], kind)
    assert problem.text.startswith(f"{name}: {expected_message}")
    with pytest.raises(InputError) as error:
        read_files({"incident.json": {}, name: content})
    assert str(error.value).endswith(os.sep + problem.text)


def test_directory_is_read_once_despite_multiple_symlinks(save_files):
    directory = save_files({"logs/first/cart.log": LOG, "logs/second/web.log": LOG})
    links = {"previous": "first", "first/next": "../second", "second/last": "../first", "up": "../.."}
    for link, target in links.items():
        (directory / "logs" / link).symlink_to(target)
    incident_data = read_incident(directory)
    assert (incident_data.tables[DataKind.LOGS]["component"].to_list(), incident_data.problems) == (["cart", "web"], ())


def test_path_without_incident_is_rejected(save_files):
    directory = save_files({"a/incident.json": {}, "b/incident.json": {}})
    os.mkfifo(directory / "pipe")
    expected_messages = {
        directory: "several incidents",
        directory / "c": "no such file",
        save_files({}): "holds no",
        directory / "pipe": "regular",
    }
    for path, expected_message in expected_messages.items():
        with pytest.raises(InputError, match=f"{path}: .*{expected_message}"):
            read_incident(path)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(sorted(SAMPLES)), st.floats(0, 1), st.integers(0, 12), st.binary(max_size=4))
def test_corrupt_file_yields_tables_or_single_line_error(
    read_files, name, relative_offset, deleted_length, inserted_bytes
):
    offset = int(relative_offset * len(SAMPLES[name]))
    try:
        messages = [
            problem.text
            for problem in read_files(
                {name: SAMPLES[name][:offset] + inserted_bytes + SAMPLES[name][offset + deleted_length :]}
            ).problems
        ]
    except InputError as error:
        messages = [str(error)]
    assert all(name in message and message.isprintable() for message in messages)


def test_password_is_redacted_from_all_parsed_data(read_files):
    url = "postgres://app:Tr0ub4dor@db:5432/shop"
    record = json.dumps({"level": "error", "msg": "login", "form": {"user": "app", "password": "a Tr0ub4dor"}})
    incident_data = read_files(
        {
            "incident.json": {"title": url, "description": "DB_PASSWORD=Tr0ub4dor", "started_at": url},
            "logs/cart.log": f"cannot reach {url}\n{record}\n",
            "logs.parquet": build_parquet(time=[T0, T0], component=["web", "web"], message=[url, record]),
            "changes.csv": f"time,component,kind,summary,url\n1741946400,cart,config,+password: Tr0ub4dor,{url}\n",
            "spans.csv": f"time,component,operation,trace_id,span_id,parent_id,duration_ms\n1741946400,a,{url},1,1,,1",
            "metrics.csv": f"{METRICS}1741946400,cart,up{{dsn={url}}},1\n1741946400,cart,cpu,{'x' * 40}{url}\n",
            "k.yaml": f"{OBJECT}data: {{url: '{url}'}}",
            "broken.yaml": f"{OBJECT}data: {{key: Tr0ub4dor",
        }
    )
    parsed_text = repr(
        (incident_data.incident, incident_data.problems, [table.rows() for table in incident_data.tables.values()])
    )
    assert (len(incident_data.tables), len(incident_data.problems)) == (6, 3)
    assert "Tr0" not in parsed_text
    assert "db:5432" in parsed_text


BILLION_LAUGHS_YAML = OBJECT + "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("k.yaml", BILLION_LAUGHS_YAML, "bytes repeated through aliases"),
        ("k.yaml", OBJECT + "a: " + "[" * 101, "100 levels of nesting"),
        ("k.json", '{"apiVersion":"v1","items":' + "[" * 100_000, "100 levels of nesting"),
        ("k.json", '{"apiVersion":"v1","kind":"A","metadata":{"a":' + "[" * 101 + "]" * 101 + "}}", "100 levels"),
        ("incident.json", "[" * 100_000, "100 levels of nesting"),
        ("m.csv", "time" + ",a" * 50_000, "50,000 columns"),
        ("m.csv", "time" + ",a" * 20_000 + "\n" * 5_001 + "1", "100,000,000 cells"),
        ("a/" * 9 + "cart.log", LOG, "8 levels of folders"),
    ],
    ids=range(8),
)
def test_input_over_limit_is_rejected(read_files, name, content, expected_message):
    with pytest.raises(InputError, match=f"more than the limit of .*{expected_message}"):
        read_files({name: content})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cart.log.gz", gzip.compress(LOG.encode() * 20_000) * 2),
        ("logs.parquet", build_parquet(time=[T0], component=["cart"], message=["x" * 2**21])),
        (
            "logs.parquet",
            build_parquet(time=T0, component="cart", message=pl.Series(["x" * 2**12] * 2**9, dtype=pl.Categorical)),
        ),
    ],
    ids=["gzip members", "parquet pages", "parquet dictionary"],
)
def test_size_limit_applies_to_decompressed_size(read_files, monkeypatch, name, content):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    assert len(content) < 2**15
    with pytest.raises(InputError, match="more than the limit of 1 MiB"):
        read_files({name: content})


def test_row_limit_applies_across_files(read_files, monkeypatch):
    monkeypatch.setitem(limits.MAX_ROWS_BY_KIND, DataKind.LOGS, 3)
    incident_data = read_files({"a.log": LOG * 2, "b.log": LOG * 2})
    assert [problem.text for problem in incident_data.problems] == ["b.log: has more than the limit of 3 rows of logs"]


def test_read_text_decompresses_and_decodes(save_files):
    directory = save_files({"a.gz": "\ufeffé\n", "b": b"a\xff"})
    assert [read_text(directory / name) for name in ("a.gz", "b")] == ["é\n", "a\ufffd"]
    with pytest.raises(InputError, match="c: cannot be read: No such file"):
        read_text(directory / "c")


def test_series_that_differ_only_in_redacted_label_stay_distinct(read_files):
    header = "time,component,metric,value\n"
    files = {
        f"metrics-{index}.csv": f"{header}2026-03-12T10:00:00Z,web,logins{{user={user}@example.org}},1\n"
        for index, user in enumerate(["ann", "bob"])
    }
    metrics = read_files(files).tables[DataKind.METRICS]
    assert sorted(metrics["metric"]) == ["logins{user=[redacted:1]}", "logins{user=[redacted:2]}"]

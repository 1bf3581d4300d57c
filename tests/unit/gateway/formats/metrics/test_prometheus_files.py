import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.errors import InputError
from ruleout_gateway.formats.metrics.series_labels import derive_series_names, parse_labels

POD = "cart-7d9f8b6c5d-x2x4z"


def build_response(*result, **fields):
    return {"status": "success", "data": {"resultType": "matrix", "result": list(result)}, **fields}


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        ('up{job="cart",instance="10.0.0.7:80"}', ("cart", "up", "10.0.0.7:80")),
        (
            f'rps{{service="cart",pod="{POD}",instance="a:1",le="1",code="500"}}',
            ("cart", 'rps{code="500",le="1"}', POD),
        ),
        (f'cpu{{service="kubelet",pod="{POD}",id="/kubepods/1",name="9f"}}', ("cart", 'cpu{service="kubelet"}', POD)),
        ('cpu{pod="db-0"}', ("db", "cpu", "db-0")),
        ('cpu{pod="agent-x2x4z"}', ("agent", "cpu", "agent-x2x4z")),
        ('cpu{pod="web-blue",app="web"}', ("web", "cpu", "web-blue")),
        ('cpu{pod="web-v2-7d9f8b6c5d-x2x4z",app="web"}', ("web-v2", 'cpu{app="web"}', "web-v2-7d9f8b6c5d-x2x4z")),
        ('calls{service_name="cart",pod="collector-0"}', ("cart", "calls", "collector-0")),
        (
            'kube_deployment_spec_replicas{deployment="cart",instance="a:1"}',
            ("cart", "kube_deployment_spec_replicas", None),
        ),
        ('node_load1{instance="worker-2:9100",pod="node-exporter-x2x4z"}', ("worker-2", "node_load1", None)),
        ('cpu{id="/docker/9f",name="cart"}', ("cart", "cpu", None)),
    ],
)
def test_series_is_attributed_to_workload_from_labels(series, expected):
    assert derive_series_names([parse_labels(series)], "unnamed") == [expected]


LABELS = st.dictionaries(
    st.sampled_from(["__name__", "job", "service", "pod", "instance", "container", "le", "id", "uid", "node"]),
    st.sampled_from(["cart", POD, "db-0", "/a", 'say "hi"', "kubelet"]),
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(LABELS, max_size=8, unique_by=lambda labels: frozenset(labels.items())))
def test_distinct_series_get_distinct_names(series):
    assert len(set(derive_series_names(series, "unnamed"))) == len(series)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.lists(st.floats(), max_size=5), min_size=1, max_size=4), st.sampled_from([None, 2]))
def test_parser_reads_every_finite_sample(read_files, series, indent):
    non_finite_literals = {"nan": "NaN", "inf": "+Inf", "-inf": "-Inf"}
    result = [
        {
            "metric": {"job": f"s{number}"},
            "values": [
                [1741946400.5 + index, non_finite_literals.get(str(value), str(value))]
                for index, value in enumerate(values)
            ],
        }
        for number, values in enumerate(series)
    ]
    table = read_files({"load.txt.gz": json.dumps(build_response(*result), indent=indent)}).tables["metrics"]
    assert [(time.timestamp(), *cells) for time, *cells in table.rows()] == [
        (1741946400.5 + index, f"s{number}", "load", value, None)
        for number, values in enumerate(series)
        for index, value in enumerate(values)
        if str(value) not in non_finite_literals
    ]


def test_native_histogram_yields_count_and_sum(read_files):
    series = {"metric": {"__name__": "wait", "job": "a"}, "histograms": [[1741946400, {"count": "4", "sum": "2.5"}]]}
    table = read_files({"q.json": build_response(series)}).tables["metrics"]
    assert table.select("metric", "value").rows() == [("wait_count", 4), ("wait_sum", 2.5)]


def test_empty_result_is_valid_but_warnings_and_errors_are_reported(read_files):
    incident_data = read_files({"q.json": build_response(warnings=["results truncated due to limit"])})
    assert incident_data.tables["metrics"].is_empty()
    assert [problem.text for problem in incident_data.problems] == [
        "q.json: Prometheus warned 'results truncated due to limit'"
    ]
    with pytest.raises(InputError, match="holds Prometheus' error 'query timed out'"):
        read_files({"q.json": {"status": "error", "errorType": "timeout", "error": "query timed out"}})


def test_series_without_component_label_requires_component_file_name(read_files):
    response = build_response({"metric": {"__name__": "rps"}, "values": [[1741946400, "1"]]})
    assert read_files({"cart.json": response}).tables["metrics"]["component"].to_list() == ["cart"]
    with pytest.raises(InputError, match="does not say which component 'rps' belongs to"):
        read_files({"requests.json": response})

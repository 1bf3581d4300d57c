import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout_gateway.formats.metrics.promql.evaluator import PromqlEvaluator, RawSeries

TIMES = np.arange(0.0, 50, 10)
SERIES_BY_METRIC = {
    "used": [
        ({"job": "a", "state": "idle"}, [2] * 5),
        ({"job": "a", "state": "busy"}, [6] * 5),
        ({"job": "b"}, [0] * 5),
    ],
    "calls": [({"job": "a"}, [100, 120, 140, 20, 40])],
    "wait": [({"le": bound}, [count] * 5) for bound, count in (("1", 10), ("2", 30), ("+Inf", 40), ("fast", 1))],
}


def evaluate_at_end(query, series_by_metric=SERIES_BY_METRIC):
    def load_series(metric):
        return [RawSeries(labels, TIMES, np.array(values, float)) for labels, values in series_by_metric[metric]]

    vector = PromqlEvaluator(load_series, TIMES[-1:]).evaluate_query(query)
    return {dict(labels).get("job"): values[0] for labels, values in vector.items()}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("sum by (job) (used)", {"a": 8, "b": 0}),
        ('avg by (job) (used{state!="",})', {"a": 4}),
        ('max by (job) (used{state=~"id.*|"})', {"a": 2, "b": 0}),
        ('count by (job) (used{state!~"id"})', {"a": 2, "b": 1}),
        ("1 + 2 * min by (job) (used) - 1e1", {"a": -5, "b": -9}),
        ("sum by (job) (used) > 0", {"a": 8}),
        ("sum by (job) (used) > bool 0", {"a": 1, "b": 0}),
        ("calls / sum by (job) (used)", {"a": 5}),
        ("calls or sum by (job) (used)", {"a": 40, "b": 0}),
        ("sum by (job) (used) unless calls", {"b": 0}),
        ("sum by (job) (used) and calls", {"a": 8}),
        ("rate(calls[40s])", {"a": 2}),
        ("rate(calls[5s])", {}),
        ("histogram_quantile(0.5, wait)", {None: 1.5}),
        ("histogram_quantile(0.95, wait)", {None: 2}),
    ],
)
def test_query_yields_result_of_prometheus(query, expected):
    assert evaluate_at_end(query) == pytest.approx(expected)


@pytest.mark.parametrize("query", ["", "sum(used)", "used{", "used used", "irate(calls[10s])", "calls[10s]", "1"])
def test_unsupported_query_is_rejected(query):
    with pytest.raises(ValueError, match=r"expected|unsupported"):
        evaluate_at_end(query)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 10**9), min_size=5, max_size=5))
def test_rate_is_never_negative(values):
    assert evaluate_at_end("rate(calls[45s])", {"calls": [({}, values)]})[None] >= 0

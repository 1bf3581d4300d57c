"""An alert's expression is parsed and bounded before it is sent."""

import random
from contextlib import suppress

import pytest

from ruleout.model.alert import Alert
from ruleout.model.alert_rule import AlertRule
from ruleout_gateway.sources.base.alert_expression import parse_alert_expression
from ruleout_gateway.sources.base.errors import SourceError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lag > 5", ("lag", False, False)),
        ("(5 >= free) and on (job) load > 1 # note", ("free", True, False)),
        ("used > 0.9 * size unless paused == 1", ("used", False, False)),
        ('rate(orders{shop="a\\"b"}[5m]) < 1', ('rate(orders{shop="a\\"b"}[5m])', True, False)),
        ("redis_up == 0", ("redis_up == 0", False, True)),
        ("a > 1 or b > 1", ("a > 1 or b > 1", False, True)),
        ("absent(heartbeat)", ("absent(heartbeat)", False, True)),
    ],
)
def test_threshold_is_removed(text, expected):
    assert parse_alert_expression(text)[:3] == expected


def test_selectors_omit_negative_matchers():
    expression = parse_alert_expression('rate(calls{code=~"5..",path!="/"}[5m]) / rate(calls[5m]) > 0.1')
    assert expression.selectors == ("calls code=5..", "calls")


@pytest.mark.parametrize(
    ("text", "expected_cause"),
    [
        ("rate(", "not valid PromQL"),
        ("vector(1) > 0", "selects no metric"),
        ('{job="a"} > 1', "without a metric name"),
        ('topk(scalar({job="a"}), a) > 1', "without a metric name"),
        ('rate({job="a"}[5m]) > 1', "without a metric name"),
        ("rate(a[30d]) > 1", "24 hours"),
        ("a offset 2d > 1", "24 hours"),
        ("a @ 100 > 1", "@ modifier"),
        ("max_over_time(a[1h:1s]) > 1", "points in a subquery"),
        ("max_over_time(max_over_time(a[1h:])[1h:]) > 1", "nested subqueries"),
        ("+".join("a" * 13), "12 selectors"),
        ("(" * 81 + "a" + ")" * 81, "80 operators"),
        ("-" * 1990 + "a", "80 operators"),
        ("a" * 2001, "2,000 characters"),
    ],
)
def test_expression_past_a_limit_is_refused(text, expected_cause):
    with pytest.raises(SourceError, match=expected_cause):
        parse_alert_expression(text)


def test_any_text_is_parsed_or_refused():
    generator = random.Random(0)
    tokens = [
        "a",
        "1",
        ">",
        "-",
        "(",
        ")",
        "[5m]",
        "[99999999999y]",
        "[1m:]",
        " offset 1d",
        " and ",
        '{b="',
        '"}',
        "é",
        "@",
    ]
    texts = ["".join(generator.choices(tokens, k=generator.randint(1, 6))) for _ in range(3000)]
    queries = []
    for text in [*texts, "-" * 1990 + "a", "a" + "+1" * 990, "a" + " and a" * 330]:
        with suppress(SourceError):
            queries.append(parse_alert_expression(text).query)
    assert len(queries) > 10


@pytest.mark.parametrize(
    ("url", "expected_expression"),
    [
        ("http://prometheus:9090/graph?g0.expr=lag+%3E+5&g0.tab=1", "lag > 5"),
        ("https://grafana.example/alerting/grafana/abc/view", None),
        ("/graph?g0.expr=" + "a%2B" * 2000, None),
        (None, None),
    ],
)
def test_expression_is_taken_from_the_link(url, expected_expression):
    assert AlertRule.from_alert(Alert(identity="1", name="Lag", url=url)).expression == expected_expression

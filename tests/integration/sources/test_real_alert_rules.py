"""The alert's expression as the symptom, with the rules and series of a real Prometheus."""

import numpy as np
import pytest

from lab.backfill import run_backfilled_prometheus
from ruleout.model.alert_rule import ALERT_SERIES, AlertRule
from tests.support.fake_http_server import ALERT_TIME, fetch_data, run_live_investigation

SECONDS = np.arange(-1800, 300, 15)
IN_INCIDENT = SECONDS >= -120
SHOP = 'a"$1'
LABELS = {"job": "web", "shop": SHOP}
RULES = [
    {"alert": "FewBaskets", "expr": "baskets < 10"},
    {"alert": "Failures", "expr": 'irate(calls_total{code=~"5.."}[1m]) > 1'},
]


def build_series(name, labels, values):
    samples = zip(ALERT_TIME.timestamp() + SECONDS, values, strict=True)
    return name, labels, [(time, value) for time, value in samples if not np.isnan(value)]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    series = [
        build_series("baskets", LABELS, np.where(IN_INCIDENT, 2, 50)),
        build_series("baskets", {"job": "search"}, np.ones(len(SECONDS))),
        build_series("calls_total", LABELS | {"code": "503"}, np.cumsum(IN_INCIDENT * 60)),
        build_series("up", {"job": "web", "instance": "web:80"}, np.ones(len(SECONDS))),
        build_series(
            "ALERTS", LABELS | {"alertname": "FewBaskets", "alertstate": "firing"}, np.where(SECONDS >= 0, 1, np.nan)
        ),
    ]
    with run_backfilled_prometheus(series, tmp_path_factory.mktemp("prometheus"), RULES) as url:
        yield {"prometheus": {"url": url, "timeout": 120}}


async def fetch_alert_values(data_directory, sources, **incident):
    result = await fetch_data(data_directory, sources, "metrics", incident)
    table = result.table.filter(result.table["metric"].cast(str).str.starts_with(ALERT_SERIES)).sort("time")
    assert set(table["component"]) <= {"web"}
    return table["value"].unique(maintain_order=True).to_list(), result.problems


@pytest.mark.parametrize(
    ("incident", "expected_values"),
    [
        ({"alert": AlertRule(name="Other", expression="2 * baskets < 20", labels=LABELS)}, [100, 4]),
        ({"alert": AlertRule(name="Other", expression="baskets == 2", labels=LABELS)}, [0, 1]),
        ({"alert": AlertRule(name="FewBaskets", labels=LABELS)}, [50, 2]),
        ({"title": "Failures on web"}, [0, 4]),
        ({}, [50, 2]),
        ({"alert": AlertRule(name="Unknown")}, []),
        ({"alert": AlertRule(name="Down", expression="up < 1")}, []),
    ],
    ids=["webhook", "condition", "rules API", "title", "ALERTS", "no rule", "up"],
)
async def test_series_of_the_alert_is_read(data_directory, sources, incident, expected_values):
    values, problems = await fetch_alert_values(data_directory, sources, **incident)
    assert (values, problems) == (pytest.approx(expected_values), ())


async def test_refused_expression_is_a_blind_spot(data_directory, sources):
    values, problems = await fetch_alert_values(
        data_directory, sources, alert=AlertRule(name="A", expression="rate(a[9d]) > 1")
    )
    assert values == []
    assert problems == (
        "prometheus: could not read the alert's expression: it looks back more than the limit of 24 hours",
    )


@pytest.mark.parametrize(
    ("title", "expected_summary"),
    [("FewBaskets", "fell from 50 to 2"), ("Failures", "rose from 0 to 4")],
)
async def test_series_is_evidence_of_the_symptom(data_directory, sources, title, expected_summary):
    result = await run_live_investigation(data_directory, sources, title=title)
    [evidence] = [
        item for item in result.evidence if item.summary == f"web: the expression of {title} {expected_summary}"
    ]
    assert evidence.query.startswith("max((")

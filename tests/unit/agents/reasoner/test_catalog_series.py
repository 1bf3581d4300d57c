import pytest

from ruleout_agents.features.metrics.classification import classify_metric
from tests.support.incident_builder import BASELINE_STEPS, INCIDENT_STEPS, IncidentBuilder


def test_catalog_overrides_signal_that_name_suggests():
    classification = classify_metric('haproxy_backend_current_queue{proxy="api"}')
    assert (classification.signal, classification.peer) == ("client_latency", "api")
    assert classify_metric("pg_max_connections").is_setting


@pytest.mark.parametrize(("lag_seconds", "is_reported"), [(2, False), (120, True)])
def test_series_counts_only_from_its_floor(investigate, lag_seconds, is_reported):
    builder = IncidentBuilder(delays={"index": 100})
    builder.add_series("index", "pg_replication_lag_seconds", [0.01] * BASELINE_STEPS + [lag_seconds] * INCIDENT_STEPS)
    assert (("index", "replication_lag") in {item.key for item in investigate(builder).hypotheses}) == is_reported

from datetime import UTC, datetime

from ruleout.model.incident import Incident
from ruleout_gateway.formats.metrics.query_packs import build_series_requests, load_packs
from ruleout_gateway.sources.base.query_budget import select_affordable_requests
from ruleout_gateway.sources.base.query_context import QueryContext, RequestBudget, TimeWindow

METRICS = [
    "container_network_receive_bytes_total",
    "pg_settings_max_connections",
    "redis_evicted_keys_total",
    "redis_up",
    "shop_requests_total",
]


def select_series_names(budget):
    now = datetime.now(UTC)
    context = QueryContext("prometheus", "metrics", RequestBudget(budget), Incident(title="t"), TimeWindow(now, now))
    pack_requests, fallback_requests = build_series_requests(load_packs("promql", []), METRICS)
    requests = select_affordable_requests(pack_requests + fallback_requests, context)
    return [request.name for request in requests], context.warnings


def test_small_budget_is_spent_on_failures_and_limits_and_skipped_series_are_named():
    names, (warning,) = select_series_names(budget=5)
    assert names == ["redis_up", "shop_requests_error_percent", "pg_max_connections"]
    assert "redis_evicted_keys_per_second" in warning


def test_large_budget_reads_every_series():
    names, warnings = select_series_names(budget=400)
    assert (len(names), warnings) == (6, [])

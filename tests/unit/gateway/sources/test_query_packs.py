import pytest

from ruleout_gateway.formats.metrics.query_packs import build_series_requests, load_packs


def list_series_names(language, user_paths, metrics):
    pack_requests, _ = build_series_requests(load_packs(language, user_paths), metrics)
    return [request.name for request in pack_requests]


def test_user_pack_replaces_only_product_pack_of_same_name(tmp_path):
    path = tmp_path / "redis.yaml"
    path.write_text("rules: [{metric: redis_blocked_clients}]")
    metrics = ["mysql_up", "redis_up", "redis_blocked_clients"]
    assert list_series_names("promql", [], metrics) == ["mysql_up", "redis_up"]
    assert list_series_names("promql", [path], metrics) == ["mysql_up", "redis_blocked_clients"]


def test_product_has_one_pack_per_query_language():
    assert list_series_names("datadog", [], ["redis_up", "redis.mem.used"]) == ["redis.mem.used"]


@pytest.mark.parametrize(
    "pattern", ["jobs_done", "jobs_(done|lost)", "tasks|jobs_done", "jobs_x?done", "(?i)JOBS_done"]
)
def test_rule_matches_name_whatever_its_literal_prefix(tmp_path, pattern):
    path = tmp_path / "jobs.yaml"
    path.write_text(f"rules: [{{metric: '{pattern}'}}]")
    assert list_series_names("promql", [path], ["a", "jobs_done", "z"]) == ["jobs_done"]

import polars as pl
import pytest

from ruleout.catalog.products import load_products
from ruleout.catalog.series import find_limit_name
from ruleout_agents.features.metrics.classification import classify_metric, parse_metric_name
from ruleout_gateway.formats.metrics.query_packs import load_packs
from tests.support.exporter_series import build_range_response, generate_exporter_series

START_TIME = 1741946400
SCRAPE_SERIES = ("scrape_samples_scraped", {"job": "api"}, [[START_TIME, 1]])


def build_series(name, values, **labels):
    return name, labels, [[START_TIME + 10 * index, value] for index, value in enumerate(values)]


def build_counter(name, rate, **labels):
    return build_series(name, [1000 + 10 * rate * index for index in range(8)], **labels)


@pytest.fixture
def read_series(read_files):
    return lambda *all_series: read_files({"prometheus.json": build_range_response(all_series)})


def get_last_values(incident_data):
    table = incident_data.tables["metrics"].sort("time")
    return {(component, metric, instance): value for _, component, metric, value, instance in table.rows()}


def test_every_rule_matches_an_exporter_metric():
    names = {name for name, _, _ in generate_exporter_series(START_TIME)}
    rules = [rule for pack in load_packs("promql", []) for rule in pack.rules]
    assert [rule.metric.pattern for rule in rules if not any(map(rule.metric.fullmatch, names))] == []


def test_dump_yields_every_catalog_series_with_its_limit_and_peer(read_series):
    keys = get_last_values(read_series(*generate_exporter_series(START_TIME), SCRAPE_SERIES))
    names = {parse_metric_name(metric)[0] for _, metric, _ in keys}
    assert {name for product in load_products() for name in product.series} - names == set()
    for component, metric, instance in keys:
        name, classification = parse_metric_name(metric)[0], classify_metric(metric)
        if classification.definition and classification.definition.limit:
            assert (component, metric.replace(name, find_limit_name(name)[0]), instance) in keys
        if classification.definition and classification.definition.peer_label:
            assert classification.peer, metric


def test_dump_drops_and_lists_metrics_that_no_rule_reads(read_series):
    incident_data = read_series(
        SCRAPE_SERIES,
        build_counter("haproxy_backend_client_aborts_total", 1, job="haproxy", proxy="api"),
        build_counter("haproxy_backend_http_responses_total", 3, job="haproxy", proxy="api", code="2xx"),
        build_counter("haproxy_backend_http_responses_total", 1, job="haproxy", proxy="api", code="5xx"),
        build_series("invoice_queue_depth", [7] * 8, job="api"),
    )
    assert get_last_values(incident_data) == {
        ("haproxy", 'haproxy_backend_error_percent{proxy="api"}', None): pytest.approx(25),
        ("api", "invoice_queue_depth", None): 7,
    }
    assert incident_data.ignored_metrics == ("haproxy_backend_client_aborts_total", "scrape_samples_scraped")


def test_selection_keeps_metrics_that_no_rule_reads(read_series):
    incident_data = read_series(
        build_counter("redis_commands_processed_total", 5, job="cache"),
        build_series("redis_blocked_clients", [3] * 8, job="cache"),
    )
    assert get_last_values(incident_data) == {
        ("cache", "redis_throughput_per_second", None): pytest.approx(5),
        ("cache", "redis_blocked_clients", None): 3,
    }
    assert incident_data.ignored_metrics == ()


@pytest.mark.parametrize("exporter_job", ["cache", "pods"])
def test_up_and_process_metrics_of_exporter_do_not_describe_service(read_series, exporter_job):
    exporter = {"job": exporter_job, "service": "cache", "instance": "a:9121"}
    service = {"job": "pods", "service": "api", "instance": "a:80"}
    names = ("up", "process_open_fds")
    all_series = [build_series(name, [1] * 8, **labels) for name in names for labels in (exporter, service)]
    assert set(get_last_values(read_series(*all_series, build_series("redis_up", [1] * 8, **exporter)))) == {
        ("api", "up", "a:80"),
        ("api", "process_open_fds", None),
        ("cache", "exporter_up", "a:9121"),
        ("cache", "redis_up", None),
    }


def test_jobs_with_different_status_labels_each_get_their_error_percent(read_series):
    values = get_last_values(
        read_series(
            SCRAPE_SERIES,
            build_counter("http_requests_total", 1, job="go", code="500"),
            build_counter("http_requests_total", 1, job="go", code="200"),
            build_counter("http_requests_total", 1, job="node", status="503"),
            build_counter("http_request_duration_seconds_count", 1, job="rust", status="500"),
        )
    )
    percents = {component: value for (component, metric, _), value in values.items() if metric.endswith("percent")}
    assert percents == pytest.approx({"go": 50, "node": 100, "rust": 100})


def test_same_service_in_two_namespaces_stays_two_series(read_series):
    all_series = [
        build_series("go_goroutines", [level] * 8, job="api", namespace=namespace)
        for namespace, level in (("shop", 1), ("staging", 9))
    ]
    assert sorted(get_last_values(read_series(*all_series)).values()) == [1, 9]


def test_series_ends_with_its_last_sample(read_series):
    incident_data = read_series(build_series("pg_up", [1] * 8, job="a"), build_series("pg_up", [1] * 3, job="b"))
    sample_counts = incident_data.tables["metrics"].group_by("component").agg(pl.len())
    assert dict(sample_counts.rows()) == {"a": 8, "b": 3}


def test_stray_timestamp_does_not_inflate_table(read_series):
    name, labels, samples = build_series("pg_up", [1] * 8, job="a")
    assert read_series((name, labels, [[1e9, 1], *samples])).tables["metrics"].height <= 40

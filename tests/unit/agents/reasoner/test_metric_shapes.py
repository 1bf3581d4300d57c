import tracemalloc

import numpy as np
import pytest

from ruleout_agents.features.metrics.classification import classify_metric
from ruleout_agents.model.time_buckets import build_time_buckets
from tests.support.incident_builder import BASELINE_STEPS, INCIDENT_STEPS, ONSET, STEP_SECONDS, IncidentBuilder


def build_step_series(before, after, seed=0):
    return np.repeat([before, after], [BASELINE_STEPS, INCIDENT_STEPS]) * np.random.default_rng(seed).lognormal(
        0, 0.03, BASELINE_STEPS + INCIDENT_STEPS
    )


@pytest.mark.parametrize(
    ("metric", "signal"),
    [
        ("container_cpu_cfs_throttled_periods_total", "cpu"),
        ("CpuUsage(m)", "cpu"),
        ("container_memory_working_set_bytes", "memory"),
        ("jvm.gc.duration", "memory"),
        ("container_oom_events_total", "allocation_failure"),
        ("kube_pod_container_status_restarts_total", "restarts"),
        ("node_filesystem_avail_bytes", "disk"),
        ("node_netstat_Tcp_RetransSegs", "packet_loss"),
        ("container-network-receive-packets-dropped-total", "packet_loss"),
        ("container_network_transmit_bytes_total", "network_traffic"),
        ("http.server.request.duration", "latency"),
        ("http.client.request.duration", "client_latency"),
        ("db.client.operation.duration", "query_latency"),
        ("db.client.connection.pending_requests", "connection_limit"),
        ("istio_request_duration_milliseconds_count", "traffic"),
        ('istio_requests_total{response_code="503"}', "errors"),
        ('istio_requests_total{response_code="200"}', "traffic"),
        ("traces_service_graph_request_failed_total", "errors"),
        ("pg_stat_activity_count", "connections"),
        ("redis_connected_clients", "connections"),
        ("mysql_slave_status_seconds_behind_master", "replication_lag"),
        ("mysql_global_status_slow_queries", "query_latency"),
        ('coredns_dns_responses_total{rcode="SERVFAIL"}', "dns_failure"),
        ("kube_deployment_status_replicas_available", "availability"),
        ("redis_up", "availability"),
        ("basket_value", "other"),
    ],
)
def test_metric_is_classified_by_name_tokens(metric, signal):
    assert classify_metric(metric).signal == signal


def test_counter_is_analyzed_as_rate(investigate):
    builder = IncidentBuilder(delays={"index": 100})
    for component, rate in (("index", 3.0), ("rates", 0.3)):
        builder.add_series(
            component, "process_cpu_seconds_total", 1e5 + np.cumsum(build_step_series(0.3, rate)) * STEP_SECONDS
        )
    result = investigate(builder)
    assert result.root_cause.key == ("index", "cpu_saturation")
    assert result.evidence[0].values == pytest.approx({"before": 0.3, "after": 3}, rel=0.05)


def test_counter_resets_indicate_restarts(investigate):
    builder = IncidentBuilder(failures={"cart": 10})
    builder.add_series(
        "rates", "handled_total", [*range(100, 100 + BASELINE_STEPS), *(list(range(7)) * 3)[:INCIDENT_STEPS]]
    )
    assert investigate(builder).root_cause.key == ("rates", "crash_loop")


def test_histogram_is_analyzed_as_latency_independent_of_traffic(investigate):
    builder = IncidentBuilder()
    for component, rate, mean in (("web", 40, 0.5), ("cart", 40, 0.5), ("search", 400, 0.02)):
        counts, means = build_step_series(40, rate) * STEP_SECONDS, build_step_series(0.02, mean, 1)
        builder.add_series(component, "request_duration_seconds_count", np.cumsum(counts))
        builder.add_series(component, "request_duration_seconds_sum", np.cumsum(counts * means))
        for bound in (0.05, 0.25, 1, "+Inf"):
            bucket_counts = np.cumsum(counts * (means <= float(bound)))
            builder.add_series(component, f'request_duration_seconds_bucket{{le="{bound}"}}', bucket_counts)
    assert set(investigate(builder, metrics=False).where.affected) - {"search"} == {"web", "cart"}
    assert all("search" not in symptom.text for symptom in investigate(builder, metrics=False).what.symptoms)


def test_single_anomalous_replica_is_detected_and_named(investigate):
    builder = IncidentBuilder(delays={"index": 40})
    for replica in range(12):
        builder.add_series(
            "index", "container_cpu", build_step_series(0.2, 1.9 if replica == 7 else 0.2, replica), f"index-{replica}"
        )
    result = investigate(builder)
    assert result.root_cause.key == ("index", "cpu_saturation")
    assert "index-7" in result.root_cause.detail


def test_replacement_pod_is_compared_with_predecessor(investigate):
    builder = IncidentBuilder(delays={"index": 100})
    builder.add_series(
        "index", "container_cpu", [*build_step_series(0.2, 0)[:BASELINE_STEPS], *[None] * INCIDENT_STEPS], "index-old"
    )
    builder.add_series(
        "index", "container_cpu", [*[None] * BASELINE_STEPS, *build_step_series(0, 1.9)[BASELINE_STEPS:]], "index-new"
    )
    assert investigate(builder).root_cause.key == ("index", "cpu_saturation")


def test_memory_leak_that_predates_window_is_detected(investigate):
    builder = IncidentBuilder(delays={"index": 100})
    builder.add_series("index", "heap_used_bytes", np.linspace(2e8, 9e8, BASELINE_STEPS + INCIDENT_STEPS))
    assert investigate(builder).root_cause.key == ("index", "memory_pressure")


def test_component_is_down_when_its_metrics_stop(investigate):
    builder = IncidentBuilder(uninstrumented_components=("rates",), failures={"rates": 20})
    builder.add_series("rates", "cpu_cores", [0.3] * BASELINE_STEPS)
    assert investigate(builder).root_cause.key == ("rates", "dependency_down")


def test_host_metric_is_not_attributed_to_service(investigate):
    builder = IncidentBuilder()
    builder.add_series("cart", "node_cpu_percent", build_step_series(10, 80))
    assert investigate(builder).root_cause is None


@pytest.mark.parametrize("alert_delay_seconds", [0, 150, 285, 600])
def test_onset_is_detected_regardless_of_alert_delay(investigate, alert_delay_seconds):
    result = investigate(
        IncidentBuilder(
            alert_delay_seconds=alert_delay_seconds, delays={"index": 300}, factors={("index", "cpu_cores"): 6}
        )
    )
    assert result.root_cause.key == ("index", "cpu_saturation")
    assert result.what.onset == ONSET


def test_short_baseline_adds_confidence_penalty(investigate):
    builder = IncidentBuilder()
    builder.add_series(
        "web", "cpu_cores", [None] * (BASELINE_STEPS - 5) + list(build_step_series(0.2, 2)[BASELINE_STEPS - 5 :])
    )
    assert [penalty.gap for penalty in investigate(builder, metrics=False).penalties] == ["short_baseline"]


def test_epoch_zero_sample_uses_one_bucket_and_bounded_memory():
    times = np.array([0, *(ONSET.timestamp() + STEP_SECONDS * np.arange(-BASELINE_STEPS, INCIDENT_STEPS))])
    tracemalloc.start()
    buckets = build_time_buckets(times, STEP_SECONDS, ONSET.timestamp())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert buckets.times[0] == 0
    assert np.count_nonzero(buckets.bucket_indexes == 0) == 1
    assert peak < 1_000_000


@pytest.mark.parametrize(
    ("burst", "is_root_cause"), [([4, 9, 6], True), ([0, 9, 0], False)], ids=["a burst", "one blip"]
)
def test_older_level_shift_does_not_mask_burst_at_alert_time(investigate, burst, is_root_cause):
    builder, sample_count = (
        IncidentBuilder(alert_delay_seconds=(INCIDENT_STEPS - 3) * STEP_SECONDS),
        BASELINE_STEPS + INCIDENT_STEPS,
    )
    for metric in ("cache_entries", "index_segments", "open_shards"):
        builder.add_series("index", metric, build_step_series(10, 60))
    for component in ("rates", "cart", "web"):
        builder.add_series(component, "checkout_failed_percent", [0] * (sample_count - 4) + burst + [0])
    suspect = next(iter(investigate(builder).suspects), None)
    assert (bool(suspect) and suspect.key == ("rates", "code_error") and suspect.probability > 0.5) == is_root_cause

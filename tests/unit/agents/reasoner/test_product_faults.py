"""Faults of catalog products in a system of Envoy, a Go service, MySQL and memcached."""

import pytest

from tests.support.incident_builder import (
    BASELINE_STEPS,
    INCIDENT_STEPS,
    IncidentBuilder,
    build_step_values,
    from_onset,
)

CALLS = (("envoy", "orders"), ("orders", "mysql"), ("orders", "memcached"))
HEALTH_CHECK = 'envoy_upstream_healthy_ratio{envoy_cluster_name="orders"}'
UPSTREAM_ERRORS = 'envoy_upstream_error_percent{envoy_cluster_name="orders"}'
NORMAL_LEVELS = {
    ("envoy", "envoy_requests_per_second"): 20,
    ("envoy", "envoy_requests_error_percent"): 0,
    ("envoy", UPSTREAM_ERRORS): 0,
    ("envoy", HEALTH_CHECK): 1,
    ("orders", "up"): 1,
    ("orders", "requests_per_second"): 20,
    ("orders", "requests_error_percent"): 0,
    ("orders", "request_duration_seconds_p95"): 0.05,
    ("orders", "go_sql_in_use_connections"): 3,
    ("orders", "go_sql_max_open_connections"): 20,
    ("mysql", "mysql_up"): 1,
    ("mysql", "mysql_throughput_per_second"): 40,
    ("mysql", "mysql_global_status_threads_connected"): 12,
    ("mysql", "mysql_global_variables_max_connections"): 151,
    ("mysql", "mysql_global_status_innodb_row_lock_current_waits"): 0,
    ("mysql", "mysql_global_variables_read_only"): 0,
    ("memcached", "memcached_up"): 1,
    ("memcached", "memcached_current_bytes"): 6.6e7,
    ("memcached", "memcached_limit_bytes"): 6.7e7,
}
PROXY_ERRORS = {("envoy", "envoy_requests_error_percent"): 40, ("envoy", UPSTREAM_ERRORS): 40}
ERRORS = PROXY_ERRORS | {("orders", "requests_error_percent"): 40}
FULL_POOL = {("orders", "go_sql_in_use_connections"): 20}
OUTAGE = PROXY_ERRORS | {("orders", "up"): 0, ("envoy", HEALTH_CHECK): 0}
SURGE = {
    ("envoy", "envoy_requests_per_second"): 150,
    ("orders", "requests_per_second"): 110,
    ("mysql", "mysql_throughput_per_second"): 220,
}


def build_incident(incident_levels, service="envoy", omitted_component=None):
    builder = IncidentBuilder(calls=CALLS, service=service)
    for (component, metric), level in NORMAL_LEVELS.items():
        if component != omitted_component:
            builder.add_series(
                component, metric, build_step_values(level, incident_levels.get((component, metric), level))
            )
    return builder


@pytest.mark.parametrize(
    ("incident_levels", "expected_cause"),
    [
        (ERRORS | {("mysql", "mysql_global_status_threads_connected"): 151}, ("mysql", "connection_exhaustion")),
        (ERRORS | {("mysql", "mysql_global_variables_max_connections"): 12}, ("mysql", "connection_exhaustion")),
        (ERRORS | FULL_POOL, ("orders", "connection_exhaustion")),
        (
            ERRORS | FULL_POOL | {("mysql", "mysql_global_status_innodb_row_lock_current_waits"): 20},
            ("mysql", "lock_contention"),
        ),
        (ERRORS | {("mysql", "mysql_global_variables_read_only"): 1}, ("mysql", "read_only_store")),
        (ERRORS | {("memcached", "memcached_up"): 0}, ("memcached", "dependency_down")),
        (OUTAGE, ("orders", "dependency_down")),
        (ERRORS | {("envoy", HEALTH_CHECK): 0, ("mysql", "mysql_up"): 0}, ("mysql", "dependency_down")),
        (OUTAGE | SURGE | FULL_POOL, ("orders", "traffic_surge")),
        ({("orders", "up"): 0}, ("orders", "monitoring_failure")),
    ],
)
def test_fault_is_diagnosed_from_metrics(investigate, incident_levels, expected_cause):
    assert investigate(build_incident(incident_levels), metrics=False).root_cause.key == expected_cause


def test_backend_without_metrics_is_judged_by_proxy(investigate):
    cause = investigate(build_incident(PROXY_ERRORS, omitted_component="orders"), metrics=False).root_cause
    assert cause.key == ("orders", "code_error")
    assert cause.confidence < 0.6


def test_failing_checks_after_proxy_reload_blame_proxy(investigate):
    builder = build_incident(PROXY_ERRORS | {("envoy", HEALTH_CHECK): 0})
    builder.changes.append((from_onset(-5), "envoy", "reload", "new cluster address"))
    assert investigate(builder, metrics=False).root_cause.key == ("envoy", "bad_release")


def test_outage_that_only_exporter_reports_is_not_confident(investigate):
    result = investigate(build_incident({("mysql", "mysql_up"): 0}, "mysql"), metrics=False)
    assert max(hypothesis.confidence for hypothesis in result.hypotheses) < 0.6


def test_memory_error_of_store_in_client_log_blames_store(investigate):
    builder = build_incident(ERRORS)
    builder.series = [row for row in builder.series if row[2] != "memcached_current_bytes"]
    builder.add_series("memcached", "memcached_current_bytes", build_step_values(2e7, 6.7e7))
    builder.add_routine_logs("orders")
    builder.add_logs("orders", "memcache: SERVER_ERROR out of memory storing object", range(0, 290, 2))
    assert investigate(builder, metrics=False).root_cause.key == ("memcached", "memory_pressure")


@pytest.mark.parametrize(
    ("message", "expected_mechanism"),
    [("mmap: cannot allocate memory", "memory_pressure"), ("worker {n} was OOM-killed", "oom_kill")],
)
def test_allocation_failure_of_running_process_is_no_kill(investigate, message, expected_mechanism):
    builder = build_incident(ERRORS)
    builder.add_routine_logs("orders")
    builder.add_logs("orders", message, range(0, 290, 2))
    assert investigate(builder, metrics=False).root_cause.key == ("orders", expected_mechanism)


def test_errors_after_memory_growth_are_memory_pressure(investigate):
    builder = build_incident(ERRORS)
    values = [5e7] * (BASELINE_STEPS - 8) + [9e8] * (INCIDENT_STEPS + 8)
    builder.add_series("orders", "process_resident_memory_bytes", values)
    assert investigate(builder, metrics=False).root_cause.key == ("orders", "memory_pressure")


def test_decreasing_uptime_is_restart_and_trigger(investigate):
    builder = build_incident(ERRORS | {("mysql", "mysql_global_variables_read_only"): 1})
    uptimes = [9000 + 15 * step for step in range(BASELINE_STEPS)] + [5 + 15 * step for step in range(INCIDENT_STEPS)]
    builder.add_series("mysql", "mysql_global_status_uptime", uptimes)
    cause = investigate(builder, metrics=False).root_cause
    assert (cause.key, cause.trigger.kind) == (("mysql", "read_only_store"), "restart")


def test_rejected_login_after_release_is_bad_credentials_with_trigger(investigate):
    builder = build_incident(ERRORS)
    builder.changes.append((from_onset(-20), "orders", "release", "orders 3.1"))
    builder.add_routine_logs("orders")
    builder.add_logs(
        "orders", "Error 1045: Access denied for user 'orders'@'10.0.0.7' (using password: YES)", range(290)
    )
    cause = investigate(builder, metrics=False).root_cause
    assert (cause.key, cause.trigger.kind) == (("orders", "bad_credentials"), "release")

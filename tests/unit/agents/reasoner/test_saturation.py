import pytest

from ruleout.model.incident import Incident
from ruleout.model.signals import Signal
from ruleout_agents.correlation.reattribution import resolve_measurement
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.model.system import SystemModel
from tests.support.incident_builder import IncidentBuilder, build_step_values, from_onset

POOL_TIMEOUT = "Timeout waiting for connection from pool after 3000 ms"


def add_usage(builder, component, metric, before, after, limit=100):
    builder.add_series(component, metric.format("used"), build_step_values(before, after))
    builder.add_series(component, metric.format("max"), build_step_values(limit, limit))


def build_pool_incident(before, after, metric="db_pool_connections_{}"):
    builder = IncidentBuilder(failures={"cart": 6})
    add_usage(builder, "cart", metric, before, after)
    builder.add_routine_logs("cart")
    builder.add_logs("cart", POOL_TIMEOUT, range(0, 290, 3))
    builder.changes.append((from_onset(-40), "cart", "release", "cart 2.4.0"))
    return builder


def test_full_pool_after_release_is_connection_exhaustion_with_trigger(investigate):
    """S38."""
    result = investigate(build_pool_incident(60, 98))

    cause = result.root_cause
    assert cause.key == ("cart", "connection_exhaustion")
    assert "98 of db_pool_connections_max=100" in cause.detail
    assert cause.trigger.kind == "release"
    [evidence] = [evidence for evidence in result.evidence if evidence.id in cause.trigger.evidence]
    assert "cart 2.4.0" in evidence.summary
    assert any(step.text.startswith("Roll back") for step in result.next_steps)


def test_pool_far_below_limit_refutes_connection_exhaustion(investigate):
    """S38."""
    result = investigate(build_pool_incident(6, 20))

    assert result.root_cause.key == ("cart", "bad_release")
    for hypothesis in result.hypotheses:
        assert hypothesis.mechanism != "connection_exhaustion" or hypothesis.status == "ruled_out"


def test_free_descriptors_do_not_refute_exhausted_pool(investigate):
    builder = build_pool_incident(20, 20, "process_{}_fds")
    builder.changes.clear()
    assert investigate(builder).root_cause.key == ("cart", "connection_exhaustion")


@pytest.mark.parametrize(
    ("metric", "expected_mechanism"),
    [
        ("cache_memory_{}_bytes", "memory_pressure"),
        ("volume_{}_bytes", "disk_pressure"),
        ("volume_inodes_{}", "disk_pressure"),
        ("process_{}_fds", "connection_exhaustion"),
        ("work_queue_{}", "queue_backlog"),
    ],
)
def test_small_increase_to_limit_is_saturation(investigate, metric, expected_mechanism):
    builder = IncidentBuilder(failures={"rates": 6})
    add_usage(builder, "rates", metric, 88, 100)

    cause = investigate(builder).root_cause

    assert (cause.key, cause.trigger) == (("rates", expected_mechanism), None)


@pytest.mark.parametrize(("before", "after", "limit"), [(99, 100, 100), (88, 100, 0)], ids=["always_full", "unlimited"])
def test_cache_that_is_always_full_or_unlimited_is_not_saturated(investigate, before, after, limit):
    builder = IncidentBuilder(failures={"cart": 6})
    add_usage(builder, "rates", "cache_memory_{}_bytes", before, after, limit)
    assert investigate(builder).root_cause.component == "cart"


def test_pool_that_fills_behind_slow_callee_is_not_root_cause(investigate):
    builder = IncidentBuilder(delays={"rates": 900}, factors={("rates", "cpu_cores"): 6})
    add_usage(builder, "cart", "db_pool_connections_{}", 20, 100)
    assert investigate(builder).root_cause.key == ("rates", "cpu_saturation")


@pytest.mark.parametrize(("expiry_seconds", "is_expired"), [(0, True), (86400, False)])
def test_certificate_expiry_is_compared_with_incident_time(investigate, expiry_seconds, is_expired):
    builder = IncidentBuilder(failures={"cart": 6})
    expiry_time = from_onset(expiry_seconds).timestamp()
    builder.add_series("rates", "tls_cert_not_after_seconds", build_step_values(expiry_time, expiry_time))
    assert (investigate(builder).root_cause.key == ("rates", "bad_certificate")) == is_expired


@pytest.mark.parametrize(("failing_components", "expected_component"), [(["db"], "db"), (["db", "spool"], "host1")])
def test_full_disk_of_host_belongs_to_only_component_that_fails(failing_components, expected_component):
    system = SystemModel(calls={("web", "db"), ("web", "spool")}, hosts={"host1": {"web", "db", "spool"}})
    errors = [Measurement(name, Signal.ERRORS, 0.9, "metrics", name) for name in ("web", *failing_components)]
    usage = Measurement("host1", Signal.DISK_SATURATION, 0.95, "metrics", "disk")
    findings = FindingsIndex(Incident(service="web"), system, [*errors, usage])
    assert resolve_measurement(findings, usage).component == expected_component

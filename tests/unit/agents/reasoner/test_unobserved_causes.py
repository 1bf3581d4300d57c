import pytest

from tests.support.incident_builder import IncidentBuilder, build_step_values


def build_isolated_failure():
    return IncidentBuilder(
        calls=(("web", "cart"),), topology=False, uninstrumented_components=("cart",), failures={"web": 6}
    )


def test_errors_without_logs_or_callees_are_not_confident_code_error(investigate):
    """S42."""
    result = investigate(build_isolated_failure())

    assert max(hypothesis.confidence for hypothesis in result.hypotheses) < 0.5
    assert {penalty.gap for penalty in result.penalties} == {"mechanism_unobserved", "visibility_ends"}
    assert not any("oll back" in step.text or "kubectl" in (step.command or "") for step in result.next_steps)


def test_logged_exception_is_confident_code_error(investigate):
    builder = build_isolated_failure()
    builder.add_routine_logs("web")
    builder.add_logs("web", "KeyError: 'discount'", range(0, 290, 2))

    cause = investigate(builder).root_cause

    assert cause.key == ("web", "code_error")
    assert cause.confidence > 0.8


def test_healthy_callees_locate_component_but_not_mechanism(investigate):
    result = investigate(IncidentBuilder(failures={"cart": 6}))
    assert (result.suspects[0].component, result.root_cause.component) == ("cart", "cart")
    assert result.root_cause.confidence < 0.6 < 0.9 < result.suspects[0].probability


def build_store_incident(**options):
    return IncidentBuilder(calls=(("web", "store"),), service="store", uninstrumented_components=("store",), **options)


def add_stopped_exporter(builder):
    builder.add_series("store", "up", build_step_values(1, 0))
    builder.add_series("store", "redis_up", build_step_values(1, None))


def test_stopped_exporter_of_serving_store_is_monitoring_failure(investigate):
    """S43."""
    builder = build_store_incident()
    add_stopped_exporter(builder)

    result = investigate(builder)

    assert result.root_cause.mechanism == "monitoring_failure"
    assert not any(step.text.startswith("Restart") for step in result.next_steps)


def test_stopped_exporter_with_failing_caller_is_outage(investigate):
    builder = build_store_incident(failures={"web": 6})
    add_stopped_exporter(builder)
    assert investigate(builder).root_cause.key == ("store", "dependency_down")


def test_outage_that_exporter_reports_is_not_monitoring_failure(investigate):
    builder = build_store_incident()
    builder.add_series("store", "up", build_step_values(1, 1))
    builder.add_series("store", "redis_up", build_step_values(1, 0))
    assert investigate(builder).suspects[0].key == ("store", "dependency_down")


def test_one_unreachable_replica_is_outage_with_scope(investigate):
    builder = IncidentBuilder(service="cart")
    builder.add_series("cart", "up", build_step_values(1, 1), "cart-1")
    builder.add_series("cart", "up", build_step_values(1, 0), "cart-2")

    cause = investigate(builder).root_cause

    assert (cause.key, cause.scope) == (("cart", "dependency_down"), {"instance": "cart-2"})
    assert "cart-2" in cause.detail


@pytest.mark.parametrize(("failing_routes", "expected_scope"), [(["/pay"], {"route": "/pay"}), (["/pay", "/list"], {})])
def test_scope_names_only_failing_route(investigate, failing_routes, expected_scope):
    builder = IncidentBuilder()
    for route in ("/pay", "/list"):
        values = build_step_values(0, 9 * (route in failing_routes))
        builder.add_series("web", f'http_errors_per_second{{route="{route}"}}', values)
    assert investigate(builder).root_cause.scope == expected_scope


@pytest.mark.parametrize(("first_second", "is_quoted"), [(0, True), (-890, False)])
def test_detail_names_pid_that_blocks_during_incident(investigate, first_second, is_quoted):
    builder = IncidentBuilder(
        calls=(("web", "postgres"),), uninstrumented_components=("postgres",), delays={"web": 900}
    )
    builder.add_routine_logs("postgres")
    builder.add_logs("postgres", "LOG:  process 7{n} still waiting for ShareLock on transaction 91", range(0, 290, 2))
    seconds = range(first_second, first_second + 290, 2)
    builder.add_logs("postgres", "DETAIL:  Process holding the lock: 4242. Wait queue: 7{n}.", seconds, "info")

    cause = investigate(builder).root_cause

    assert cause.key == ("postgres", "lock_contention")
    assert ("held by PID 4242" in cause.detail) == is_quoted

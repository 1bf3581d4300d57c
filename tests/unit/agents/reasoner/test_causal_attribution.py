import numpy as np
import pytest

from tests.support.incident_builder import BASELINE_STEPS, CALLS, INCIDENT_STEPS, IncidentBuilder, from_onset


def get_root_cause_key(result):
    return result.root_cause and (result.root_cause.component, result.root_cause.mechanism)


def get_hypothesis(result, component, mechanism):
    return next(hypothesis for hypothesis in result.hypotheses if hypothesis.key == (component, mechanism))


def test_slow_callee_without_logs_is_root_cause_instead_of_callers(investigate):
    builder = IncidentBuilder(delays={"rates": 900})
    builder.add_routine_logs("web", "cart")
    for caller in ("web", "cart"):
        builder.add_logs(caller, "request {n} failed: context deadline exceeded", range(0, 300, 3))

    result = investigate(builder)

    assert result.root_cause.component == "rates"
    assert result.suspects[0].probability > 0.8
    assert {"web", "cart"} <= set(result.where.affected)
    assert all(
        hypothesis.status == "ruled_out"
        for hypothesis in result.hypotheses
        if hypothesis.component != "rates" and hypothesis.evidence_for
    )
    assert result.top_hypothesis.chain == ("rates", "cart", "web")


@pytest.mark.parametrize("calls", [CALLS, (*CALLS, ("mailer", "relay"))])
def test_release_without_path_to_alerting_service_is_ruled_out(investigate, calls):
    builder = IncidentBuilder(
        calls, service="orders", failures={"orders": 12}, changes=[(from_onset(-120), "mailer", "release", "v2")]
    )

    result = investigate(builder)

    assert get_root_cause_key(result) == ("orders", "code_error")
    release = get_hypothesis(result, "mailer", "bad_release")
    assert release.status == "ruled_out"
    assert any(check.outcome == "refuted" and "no path" in check.finding for check in release.checks)


def test_release_just_before_service_failure_is_root_cause(investigate):
    result = investigate(
        IncidentBuilder(failures={"orders": 12}, changes=[(from_onset(-60), "orders", "release", "v2")])
    )
    assert get_root_cause_key(result) == ("orders", "bad_release")


def test_release_after_symptom_onset_is_ruled_out(investigate):
    result = investigate(
        IncidentBuilder(failures={"orders": 12}, changes=[(from_onset(200), "orders", "release", "v2")])
    )
    assert get_root_cause_key(result) == ("orders", "code_error")
    assert get_hypothesis(result, "orders", "bad_release").status == "ruled_out"


def test_stalled_uninstrumented_api_is_root_cause_with_blind_spot(investigate):
    def build_incident(uninstrumented):
        builder = IncidentBuilder(
            (*CALLS, ("orders", "levy")), uninstrumented_components=uninstrumented, delays={"levy": 3000}
        )
        builder.add_routine_logs("orders")
        builder.add_logs("orders", "GET https://levy/quote/{n} timed out after 3000 ms", range(0, 300, 4))
        builder.add_series(
            "log-shipper", "container_restarts_total", [0] * (BASELINE_STEPS + 2) + [1] * (INCIDENT_STEPS - 2)
        )
        return builder

    uninstrumented_result, instrumented_result = (
        investigate(build_incident(uninstrumented=("levy",))),
        investigate(build_incident(uninstrumented=())),
    )

    assert uninstrumented_result.root_cause.component == instrumented_result.root_cause.component == "levy"
    assert any("Visibility ends at orders" in blind_spot for blind_spot in uninstrumented_result.blind_spots)
    assert "visibility_ends" in [penalty.gap for penalty in uninstrumented_result.penalties]
    assert uninstrumented_result.suspects[0].probability < min(0.8, instrumented_result.suspects[0].probability)
    assert "levy" in uninstrumented_result.top_hypothesis.next_step


@pytest.mark.parametrize("seed", range(5))
def test_healthy_data_has_no_root_cause(investigate, seed):
    builder = IncidentBuilder(seed=seed)
    builder.add_routine_logs("web", "cart")
    builder.add_logs("cart", "coupon {n} is not valid", range(-900, 300, 40))
    builder.add_traces()

    result = investigate(builder)

    assert result.root_cause is None
    assert 3 <= len(result.hypotheses) <= 5
    assert result.uncertainty > 0.9
    assert any(hypothesis.status == "ruled_out" for hypothesis in result.hypotheses)


@pytest.mark.parametrize(
    ("factors", "mechanism"),
    [
        ({"cpu_cores": 6}, "cpu_saturation"),
        ({"cpu_cores": 6, "memory_bytes": 1.4, "open_connections": 1.5}, "cpu_saturation"),
        ({"cpu_cores": 6, "memory_bytes": 6}, "memory_pressure"),
        ({"cpu_cores": 3, "open_connections": 10}, "connection_exhaustion"),
        ({}, "network_delay"),
    ],
)
@pytest.mark.parametrize("topology", [True, False])
def test_exhausted_resource_is_distinguished_from_side_effects(investigate, factors, mechanism, topology):
    builder = IncidentBuilder(
        topology=topology, delays={"index": 300}, factors={("index", name): factor for name, factor in factors.items()}
    )
    assert investigate(builder).suspects[0].key == ("index", mechanism)


@pytest.mark.parametrize(
    ("metric", "mechanism"),
    [
        ("disk_io_bytes", "disk_pressure"),
        ("kafka_consumergroup_lag", "queue_backlog"),
        ("pg_locks_count", "lock_contention"),
        ("pg_replication_lag_seconds", "replication_lag"),
        ("tcp_retransmits", "packet_loss"),
        ("throttled_requests", "rate_limited"),
        ("db_query_duration_seconds", "slow_query"),
        ("hikaricp_connections_pending", "connection_exhaustion"),
    ],
)
def test_specific_signal_selects_mechanism_unless_component_is_off_call_path(investigate, metric, mechanism):
    def build_incident(component):
        builder = IncidentBuilder((*CALLS, ("batch", "archive")), delays={"index": 300})
        builder.add_series(
            component,
            metric,
            np.random.default_rng(1).lognormal(0, 0.1, BASELINE_STEPS + INCIDENT_STEPS)
            * np.repeat([100, 3000], [BASELINE_STEPS, INCIDENT_STEPS]),
        )
        return builder

    assert get_root_cause_key(investigate(build_incident("index"))) == ("index", mechanism)
    assert investigate(build_incident("archive")).root_cause.component == "index"


def test_slow_queries_are_attributed_to_store_with_own_latency_increase(investigate):
    builder = IncidentBuilder((*CALLS, ("index", "store")), uninstrumented_components=("store",), delays={"store": 300})
    for component in ("index", "store"):
        builder.add_series(
            component, "db_query_duration_seconds", np.repeat([0.002, 0.3], [BASELINE_STEPS, INCIDENT_STEPS])
        )
    assert get_root_cause_key(investigate(builder)) == ("store", "slow_query")


@pytest.mark.parametrize(("metric", "levels"), [("db_pool_pending_requests", [0, 30]), ("up", [1, 0])])
def test_pool_exhaustion_and_missed_scrapes_are_attributed_to_cpu_saturation(investigate, metric, levels):
    builder = IncidentBuilder(delays={"index": 300}, factors={("index", "cpu_cores"): 6})
    builder.add_series("index", metric, np.repeat(levels, [BASELINE_STEPS, INCIDENT_STEPS]))
    assert get_root_cause_key(investigate(builder)) == ("index", "cpu_saturation")


def test_traffic_surge_is_attributed_to_entry_service(investigate):
    builder = IncidentBuilder(delays={"index": 200})
    for component in builder.components:
        builder.factors |= {(component, "requests_per_second"): 5, (component, "cpu_cores"): 5}
    assert get_root_cause_key(investigate(builder)) == ("web", "traffic_surge")


def test_retries_are_contributing_factor_not_root_cause(investigate):
    builder = IncidentBuilder(failures={"rates": 15}, factors={("rates", "requests_per_second"): 3})
    builder.add_series("cart", "client_retries", np.repeat([0.1, 60], [BASELINE_STEPS, INCIDENT_STEPS]))

    result = investigate(builder)

    assert get_root_cause_key(result) == ("rates", "code_error")
    assert any("Retries" in factor.text for factor in result.contributing_factors)


def test_indistinguishable_faults_are_reported_as_near_equal(investigate):
    builder = IncidentBuilder((("web", "left"), ("web", "right")), delays={"left": 200, "right": 200})
    builder.factors = {("left", "cpu_cores"): 6, ("right", "cpu_cores"): 6}

    result = investigate(builder)

    (runner_up,) = (hypothesis for hypothesis in result.hypotheses if hypothesis.id in result.near_equal)
    assert {runner_up.component, result.root_cause.component} == {"left", "right"}
    assert result.root_cause.confidence < 0.6


def test_load_balancer_that_mirrors_service_latency_is_not_root_cause(investigate):
    builder = IncidentBuilder((*CALLS, ("web", "edge")), uninstrumented_components=("edge",), delays={"search": 200})
    builder.add_series("edge", "latency_p50_ms", np.repeat([12, 230], [BASELINE_STEPS, INCIDENT_STEPS]))
    builder.add_series("edge", "requests_per_second", [6] * (BASELINE_STEPS + INCIDENT_STEPS))
    assert investigate(builder).root_cause.component == "search"


def test_unclassified_metric_still_yields_suspect(investigate):
    builder = IncidentBuilder()
    for component in builder.components:
        factor = 20 if component == "cart" else 1
        builder.add_series(
            component,
            "zq7",
            np.random.default_rng(2).lognormal(0, 0.05, BASELINE_STEPS + INCIDENT_STEPS)
            * np.repeat([1, factor], [BASELINE_STEPS, INCIDENT_STEPS]),
        )
    assert investigate(builder, metrics=False).suspects[0].key == ("cart", "other")


@pytest.mark.parametrize("seed", range(3))
def test_memory_growth_of_alerting_service_is_root_cause_without_other_symptoms(investigate, seed):
    builder = IncidentBuilder(seed=seed)
    builder.add_series(
        "web", "process_resident_memory_bytes", [5e7] * BASELINE_STEPS + list(np.linspace(6e7, 2e8, INCIDENT_STEPS))
    )

    assert get_root_cause_key(investigate(builder)) == ("web", "memory_pressure")


def test_cpu_spike_after_restart_is_attributed_to_restart(investigate):
    builder = IncidentBuilder(delays={"index": 300}, factors={("index", "cpu_cores"): 8})
    builder.add_series("index", "process_restarts_total", [0] * BASELINE_STEPS + [1] * INCIDENT_STEPS)

    result = investigate(builder)

    assert result.suspects[0].key == ("index", "dependency_down")
    assert get_hypothesis(result, "index", "cpu_saturation").confidence < 0.1


def test_shared_latency_gives_low_confidence_without_call_graph(investigate):
    result = investigate(IncidentBuilder(delays={"rates": 900}, topology=False))
    assert result.suspects[0].probability < 0.8
    assert [penalty.gap for penalty in result.penalties] == ["no_call_graph", "mechanism_unobserved"]


@pytest.mark.parametrize(
    ("overrides", "expected_gaps"),
    [({"topology": True}, ["mechanism_unobserved"]), ({"factors": {("rates", "cpu_cores"): 6}}, [])],
)
def test_call_graph_or_local_signal_identifies_slow_component(investigate, overrides, expected_gaps):
    result = investigate(IncidentBuilder(delays={"rates": 900}, **{"topology": False} | overrides))
    assert (result.root_cause.component, [penalty.gap for penalty in result.penalties]) == ("rates", expected_gaps)

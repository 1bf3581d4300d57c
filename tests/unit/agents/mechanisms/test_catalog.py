from dataclasses import replace

import pytest

from ruleout.catalog.mechanisms import CATALOG_PATH, load_mechanism_catalog
from ruleout.catalog.product_schema import ProductDefinition
from ruleout.catalog.products import ProductFileError
from ruleout.model.analyst import Analyst
from ruleout.model.mechanisms import MechanismId
from ruleout.model.signals import Signal
from ruleout_agents.features.logs.signal_patterns import build_log_rules
from ruleout_agents.mechanisms.discovery import DefinitionError
from ruleout_agents.mechanisms.generate import build_catalog, render_catalog
from ruleout_agents.mechanisms.registry import ALL_MECHANISMS
from ruleout_agents.model.mechanism import make_non_decisive
from ruleout_agents.model.signal_definition import LogPattern, MetricPattern
from tests.support.clock_skew import CLOCK_SKEW, MECHANISM

RELEASED_MECHANISM_IDS = """
    cpu_saturation memory_pressure oom_kill disk_pressure connection_exhaustion quota_exceeded queue_backlog
    code_error slow_code crash_loop bad_release bad_image image_pull_denied missing_reference bad_probe
    service_mismatch bad_address bad_credentials bad_route bad_certificate port_conflict permission_denied
    scaled_to_zero unschedulable volume_unbound traffic_blocked node_down control_plane_down network_delay
    packet_loss dns_failure dependency_down slow_query lock_contention read_only_store replication_lag rate_limited
    traffic_surge retry_storm other
"""
RELEASED_SIGNAL_IDS = """
    latency errors traffic traffic_drop availability restarts cpu memory host_load disk connections queue
    network_traffic network_delay packet_loss client_latency query_latency locks replication_lag throttling retries
    other own_time own_errors path_change unanswered bad_answers process_crash allocation_failure exception timeout
    connection_failure upstream_error dns_failure auth_failure certificate_failure permission_failure port_in_use
    disk_full read_only connection_limit error_log log_change startup shutdown image_not_found image_refused
    unresolved missing_object probe_mismatch service_mismatch wrong_address wrong_route wrong_credentials
    invalid_certificate port_taken access_refused no_replicas unscheduled unbound_claim policy_block quota_spent
    node_failure unrouted control_plane_stall oom_killed crashing failed_job failed_rollout out_of_space
    out_of_memory writes_refused connections_refused locks_held low_cpu_limit change
"""
[TRIGGER] = MECHANISM.triggers


def build_catalog_with(*mechanisms):
    return build_catalog([*mechanisms, *ALL_MECHANISMS], load_mechanism_catalog())


def replace_trigger(**changes):
    return replace(MECHANISM, triggers=(replace(TRIGGER, **changes),))


def replace_signal(**changes):
    return replace_trigger(signals=(CLOCK_SKEW._replace(**changes),))


def test_catalog_is_current():
    assert CATALOG_PATH.read_text() == render_catalog(), "run `make generate`"


@pytest.mark.parametrize(
    ("enum", "ids"),
    [(MechanismId, RELEASED_MECHANISM_IDS), (Signal, RELEASED_SIGNAL_IDS)],
    ids=["mechanisms", "signals"],
)
def test_released_ids_are_present_in_order(enum, ids):
    released_ids = ids.split()
    assert list(enum)[: len(released_ids)] == released_ids


def test_removing_published_mechanism_is_rejected():
    mechanisms = [mechanism for mechanism in ALL_MECHANISMS if mechanism.id != "retry_storm"]
    with pytest.raises(DefinitionError, match="mechanism retry_storm has no definition"):
        build_catalog(mechanisms, load_mechanism_catalog())


def test_rules_are_ordered_by_priority():
    patterns = (MetricPattern("last", priority=-1), MetricPattern("first", priority=10**6, context_regex="context"))
    rules = build_catalog_with(replace_signal(metric_patterns=patterns))["metric_rules"]
    assert (rules[0]["regexes"], rules[-1]["regexes"]) == (["context", "first"], ["last"])


@pytest.mark.parametrize(
    ("mechanism", "expected_error"),
    [
        (replace(MECHANISM, id="retry_storm"), "retry_storm is defined in several categories"),
        (replace(MECHANISM, triggers=()), "has no trigger"),
        (replace_trigger(signals=()), "needs a signal"),
        (replace_trigger(predictions=tuple(map(make_non_decisive, TRIGGER.predictions))), "decisive prediction"),
        (replace_signal(id="cpu"), "signal cpu has two different definitions"),
        (replace_signal(id="Clock Skew"), "signal id 'Clock Skew' must match"),
        (replace_signal(domain=Analyst.SRE), "not a domain analyst"),
        (replace_signal(metric_patterns=(MetricPattern("(", priority=1),)), "metric pattern of signal clock_skew"),
        (replace_signal(log_patterns=(LogPattern("a(?=b)", priority=1),)), "log pattern of signal clock_skew"),
    ],
)
def test_invalid_definition_is_rejected(mechanism, expected_error):
    with pytest.raises(DefinitionError, match=expected_error):
        build_catalog_with(mechanism)


@pytest.mark.parametrize(("key", "rule_index"), [("log_patterns", 0), ("fallback_log_patterns", -1)])
def test_product_pattern_extends_first_or_last_rule_of_its_signal(key, rule_index):
    product = ProductDefinition(path="a.yaml", name="A", **{key: {"port_in_use": "listener busy"}})
    original_rules, _ = build_log_rules([])
    extended_rules, _ = build_log_rules([product])
    regexes = [regex for signal, regex in original_rules if signal is Signal.PORT_IN_USE]
    assert len(regexes) > 1
    assert set(extended_rules) - set(original_rules) == {(Signal.PORT_IN_USE, f"{regexes[rule_index]}|listener busy")}


def test_product_pattern_for_signal_without_log_pattern_is_rejected():
    product = ProductDefinition(path="a.yaml", name="A", log_patterns={"host_load": "busy"})
    with pytest.raises(
        ProductFileError, match=r"a\.yaml: log_patterns\.host_load: must be one of allocation_failure, "
    ):
        build_log_rules([product])

"""S36: the NetworkPolicy check is linear in the number of policies."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout_agents.analysts.network import policy_rules
from ruleout_agents.features.kubernetes.objects import matches_selector
from ruleout_agents.features.kubernetes.selector_index import SelectorIndex
from tests.unit.agents.analysts.kubernetes.baseline_cluster import BaselineCluster

CLIENT_COUNT = 100
KEYS, VALUES = st.sampled_from("abc"), st.sampled_from(["1", "2", 1])
LABELS = st.dictionaries(KEYS, VALUES)
EXPRESSIONS = st.fixed_dictionaries(
    {"key": KEYS, "operator": st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist"]), "values": st.lists(VALUES)}
)
SELECTORS = st.fixed_dictionaries({}, optional={"matchLabels": LABELS, "matchExpressions": st.lists(EXPRESSIONS)})


@settings(derandomize=True, deadline=None)
@given(st.lists(SELECTORS), LABELS)
def test_selector_index_returns_every_match_in_order(selectors, labels):
    candidates = SelectorIndex((selector, index) for index, selector in enumerate(selectors)).find_candidates(labels)
    expected = [index for index, selector in enumerate(selectors) if matches_selector(selector, labels)]
    assert [index for index in candidates if matches_selector(selectors[index], labels)] == expected


@pytest.mark.parametrize("selects_server", [False, True])
async def test_selector_comparisons_are_linear(diagnose, monkeypatch, selects_server):
    cluster, server = BaselineCluster(), {"matchLabels": {"app": "server"}}
    cluster.add_workload("server", 8080)
    for index in range(CLIENT_COUNT):
        name = f"client-{index}"
        cluster.add_workload(name, 8080, env=[{"name": "SERVER_URL", "value": "http://server:8080"}])
        client = {"matchExpressions": [{"key": "app", "operator": "In", "values": [name]}]}
        if selects_server:
            spec = {"podSelector": server, "ingress": [{"from": [{"podSelector": client}]}]}
        else:
            spec = {"podSelector": client, "egress": [{"to": [{"podSelector": server}]}]}
        cluster.add_object("NetworkPolicy", name, spec=spec)
    calls = []
    monkeypatch.setattr(
        policy_rules, "matches_selector", lambda *arguments: calls.append(arguments) or matches_selector(*arguments)
    )
    result = await diagnose(cluster)
    assert "traffic_blocked" not in [hypothesis.mechanism for hypothesis in result.hypotheses]
    assert CLIENT_COUNT <= len(calls) <= 4 * CLIENT_COUNT

"""The cluster analysis must tolerate missing objects and missing or null fields."""

import json

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.model.analyst import DOMAIN_ANALYSTS
from ruleout.model.incident import DataKind, Incident
from ruleout.ports.tools import QueryResult, QueryStatus
from ruleout.tables import SCHEMAS, create_empty_table
from ruleout_agents.analysts.base.runner import analyze_domain
from ruleout_agents.correlation.analysis import correlate_findings
from ruleout_agents.features.extractor import extract_features
from ruleout_agents.workers.analyzers import discover_analyzers
from tests.unit.agents.analysts.kubernetes.baseline_cluster import NOW, BaselineCluster
from tests.unit.agents.analysts.kubernetes.test_mechanisms import SCENARIOS


def drop_random_fields(value, rng, drop_rate):
    if isinstance(value, list):
        return [drop_random_fields(item, rng, drop_rate) for item in value]
    if not isinstance(value, dict):
        return value
    remaining_fields = {
        key: drop_random_fields(item, rng, drop_rate) for key, item in value.items() if rng.random() > drop_rate
    }
    return {key: None if rng.random() < drop_rate else item for key, item in remaining_fields.items()}


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(SCENARIOS), st.randoms(use_true_random=True), st.sampled_from([0.02, 0.1, 0.25]))
def test_cluster_analysis_tolerates_missing_or_null_fields_and_objects(scenario, rng, drop_rate):
    cluster = BaselineCluster()
    scenario.values[0](cluster)
    rows = [
        (
            resource["kind"],
            resource["metadata"].get("namespace"),
            resource["metadata"]["name"],
            json.dumps(drop_random_fields(resource, rng, drop_rate)),
        )
        for resource in cluster.objects
        if rng.random() > drop_rate
    ]
    objects = pl.DataFrame(rows, schema=SCHEMAS[DataKind.KUBERNETES], orient="row")
    logs = pl.DataFrame(
        [(*row, None, None, None) for row in cluster.get_log_rows()], SCHEMAS[DataKind.LOGS], orient="row"
    )
    incident = Incident(captured_at=NOW)
    results = {kind: QueryResult(QueryStatus.EMPTY, create_empty_table(kind), kind) for kind in DataKind}
    results[DataKind.KUBERNETES] = QueryResult(QueryStatus.FOUND, objects, "objects")
    results[DataKind.LOGS] = QueryResult(QueryStatus.FOUND, logs, "logs")
    features = extract_features(incident, results, {})
    findings = {
        domain: analyze_domain(domain, discover_analyzers(), features.cluster.get_feature_sets())
        for domain in DOMAIN_ANALYSTS
    }
    analysis = correlate_findings(incident, features.shared, findings, discover_analyzers())
    assert not [blind_spot for blind_spot in analysis.blind_spots if "could not be analysed" in blind_spot.text]
    for fault in analysis.detected_faults.faults:
        assert fault.custom_summary and fault.query and 0 < fault.anomaly_score <= 1

"""Run the parser, the extractor and the analyzers on the text of one log."""

from datetime import UTC, datetime

from ruleout.model.incident import Incident
from ruleout_agents.analysts.base.runner import analyze_domain
from ruleout_agents.features.incident_features import FeatureSets
from ruleout_agents.features.logs.extraction import extract_log_features
from ruleout_agents.model.origin import Origin
from ruleout_agents.workers.analyzers import discover_analyzers
from ruleout_agents.workers.serialization import deserialize_artifact, serialize_artifact
from ruleout_gateway.formats.logs.parser import parse_log

ALERT_TIME = datetime(2026, 3, 4, 12, tzinfo=UTC)


def analyze_log(text, *, is_sampled=False):
    """Return the measurements of the log `text`, whose features are serialized as they are between pools."""
    table = parse_log(text, "server", reference=ALERT_TIME)
    features = extract_log_features(table, Origin("logs", is_sampled=is_sampled), Incident(started_at=ALERT_TIME))
    measurements = []
    for domain, feature_sets in features.feature_sets.items():
        feature_sets = deserialize_artifact(serialize_artifact(FeatureSets(feature_sets)), FeatureSets).items
        findings = analyze_domain(domain, discover_analyzers(), feature_sets)
        assert not findings.blind_spots
        measurements += findings.measurements
    return measurements

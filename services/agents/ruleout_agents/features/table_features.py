"""The result of extracting one table."""

from dataclasses import dataclass, field

from ruleout.model.analyst import Analyst
from ruleout.model.evidence import BlindSpot
from ruleout_agents.model.analyzer import FeatureSet


@dataclass
class TableFeatures:
    feature_sets: dict[Analyst, list[FeatureSet]] = field(default_factory=dict)
    components: set[str] = field(default_factory=set)
    calls: set[tuple[str, str]] = field(default_factory=set)
    failing_components: set[str] = field(default_factory=set)
    """Components whose log has a pattern that can identify a fault without Kubernetes objects."""
    blind_spots: list[BlindSpot] = field(default_factory=list)

    def add(self, domain: Analyst, feature_set: FeatureSet) -> None:
        self.feature_sets.setdefault(domain, []).append(feature_set)

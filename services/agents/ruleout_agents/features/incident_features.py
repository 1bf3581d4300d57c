"""The extractor's output: features for each domain analyst, and shared ones for correlation."""

from dataclasses import dataclass, field

import polars as pl

from ruleout.model.analyst import Analyst
from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.incident import DataKind
from ruleout_agents.features.kubernetes.extraction import ClusterFeatures, ClusterSummary
from ruleout_agents.features.logs.errors import StandaloneLogs
from ruleout_agents.model.analyzer import FeatureSet
from ruleout_agents.model.inventory import DataInventory
from ruleout_agents.model.system import SystemModel


class FeatureSets:
    """Feature sets of different types. It is a class of its own so that serialization can record each type."""

    def __init__(self, items: list[FeatureSet]) -> None:
        self.items = items


@dataclass(frozen=True)
class DataCoverage:
    """What the extractor could not read."""

    query_blind_spots: list[BlindSpot]
    missing_kinds: list[DataKind]
    table_blind_spots: list[BlindSpot]

    def list_blind_spots(self, has_call_graph: bool) -> list[BlindSpot]:
        names = [kind.value for kind in self.missing_kinds if not (kind is DataKind.TOPOLOGY and has_call_graph)]
        missing_data = []
        if {*self.missing_kinds, DataKind.IDENTITIES} == set(DataKind):
            text = "No data source is configured and no data was supplied"
            missing_data.append(BlindSpot(gap=BlindSpotKind.NO_SOURCE, text=text))
        elif names:
            missing_data.append(BlindSpot(gap=BlindSpotKind.NOT_SUPPLIED, text=f"Not supplied: {', '.join(names)}"))
        return [*self.query_blind_spots, *missing_data, *self.table_blind_spots]


@dataclass(frozen=True)
class LiveFeatures:
    """What further queries to live sources could add, and what the reasoner's live checks need."""

    queried_components: set[str]
    """The components that have been queried by name."""
    covered_components: dict[DataKind, set[str]]
    """For each data kind that a source serves, the components on which another query would add nothing."""
    changes: pl.DataFrame
    stack_trace_files: dict[str, list[str]]
    """For each component with a change, the non-library files in its stack traces, most frequent first."""

    def has_unfetched_data(self, component: str) -> bool:
        return component not in self.queried_components and any(
            component not in components for components in self.covered_components.values()
        )


@dataclass(frozen=True)
class DomainFeatures:
    system: SystemModel
    coverage: DataCoverage
    feature_sets: FeatureSets
    has_cluster: bool
    """Whether there are `ClusterFeatures`, which are stored once for all domains."""
    is_small: bool
    """Whether the analysis takes a few milliseconds, so that a thread would add significant overhead."""


@dataclass(frozen=True)
class SharedFeatures:
    system: SystemModel
    coverage: DataCoverage
    inventory: DataInventory
    is_small: bool
    cluster: ClusterSummary | None = None
    standalone_logs: StandaloneLogs | None = None
    historical_samples: pl.DataFrame | None = None
    live: LiveFeatures | None = None


@dataclass(frozen=True)
class IncidentFeatures:
    shared: SharedFeatures
    cluster: ClusterFeatures | None
    domains: dict[Analyst, DomainFeatures] = field(default_factory=dict)

"""Record which data exists for each component, so that the tables can be released."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from ruleout.model.incident import DataKind

_COMPONENT_KINDS = ("Namespace", "Node", "Job", "CronJob", "DaemonSet", "StatefulSet", "Rollout", "Deployment")
"""If objects share a name, the kind listed later takes precedence."""


@dataclass(frozen=True)
class DataInventory:
    kinds: frozenset[DataKind] = frozenset()
    components_with_logs: frozenset[str] = frozenset()
    objects: dict[str, list[tuple[str, str | None]]] = field(default_factory=dict)
    """By name, the kind and namespace of each Kubernetes object that can be a component."""

    @classmethod
    def from_tables(cls, tables: Mapping[DataKind, pl.DataFrame]) -> "DataInventory":
        """Return the inventory of `tables`, none of which is empty."""
        objects: dict[str, list[tuple[str, str | None]]] = {}
        if (table := tables.get(DataKind.KUBERNETES)) is not None:
            rows = table.filter(pl.col("kind").is_in(_COMPONENT_KINDS)).select("kind", "namespace", "name").rows()
            for kind, namespace, name in sorted(rows, key=lambda row: (-_COMPONENT_KINDS.index(row[0]), row[1] or "")):
                objects.setdefault(name, []).append((kind, namespace))
        components_with_logs = (
            tables[DataKind.LOGS]["component"].unique().drop_nulls() if DataKind.LOGS in tables else ()
        )
        return cls(frozenset(tables), frozenset(components_with_logs), objects)

    def has_logs(self, component: str) -> bool:
        """Return whether there are logs under the name of `component` or of one of its pods."""
        return component in self.components_with_logs or (
            component in self.objects and any(name.startswith(f"{component}-") for name in self.components_with_logs)
        )

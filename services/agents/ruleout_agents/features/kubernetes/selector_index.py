"""Find the label selectors that may match a set of labels, without testing every selector."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from ruleout_agents.features.kubernetes.objects import Json, get_field

ItemT = TypeVar("ItemT")
Label = tuple[str, str | None]
"""A key and a value. The value None stands for any."""


class SelectorIndex(Generic[ItemT]):
    """Indexes each item under the rarest requirement of its selector."""

    def __init__(self, items: Iterable[tuple[Json, ItemT]]) -> None:
        """`items` are pairs of a label selector and the item that it belongs to."""
        entries = [(_list_requirements(selector), item) for selector, item in items]
        label_counts = Counter(label for requirements, _ in entries for labels in requirements for label in labels)
        self._items = [item for _, item in entries]
        self._unindexed: list[int] = []
        self._indexes_by_label: dict[Label, list[int]] = defaultdict(list)
        for index, (requirements, _) in enumerate(entries):
            if not requirements:
                self._unindexed.append(index)
                continue
            for label in min(requirements, key=lambda labels: sum(label_counts[label] for label in labels)):
                self._indexes_by_label[label].append(index)

    def find_candidates(self, labels: Mapping[str, Json]) -> list[ItemT]:
        """Return, in their original order, a superset of the items whose selector matches `labels`."""
        indexes = set(self._unindexed)
        for key, value in labels.items():
            indexes.update(
                self._indexes_by_label.get((key, str(value)), ()), self._indexes_by_label.get((key, None), ())
            )
        return [self._items[index] for index in sorted(indexes)]


def _list_requirements(selector: Json) -> list[list[Label]]:
    """Return lists of labels. A match of `selector` has at least one label of each list."""
    requirements: list[list[Label]] = [[(key, str(value))] for key, value in get_field(selector, "matchLabels").items()]
    for expression in get_field(selector, "matchExpressions"):
        key, operator = str(expression.get("key")), expression.get("operator")
        if operator == "In":
            requirements.append([(key, str(value)) for value in get_field(expression, "values")])
        elif operator == "Exists":
            requirements.append([(key, None)])
    return requirements

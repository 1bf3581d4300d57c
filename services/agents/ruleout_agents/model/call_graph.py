"""The directed graph of calls between components. It may contain cycles."""

from collections import defaultdict
from collections.abc import Iterable, Mapping


class CallGraph:
    def __init__(self, calls: Iterable[tuple[str, str]]) -> None:
        self._callees: dict[str, list[str]] = defaultdict(list)
        self._callers: dict[str, list[str]] = defaultdict(list)
        for caller, callee in sorted(set(calls)):
            if caller != callee:
                self._callees[caller].append(callee)
                self._callers[callee].append(caller)
        self._upstream: dict[str, dict[str, str]] = {}
        self._downstream: dict[str, dict[str, str]] = {}

    def __bool__(self) -> bool:
        return bool(self._callees)

    def __contains__(self, component: object) -> bool:
        return component in self._callees or component in self._callers

    @property
    def components(self) -> set[str]:
        return {*self._callees, *self._callers}

    def get_callees(self, component: str) -> list[str]:
        return self._callees.get(component, [])

    def get_callers(self, component: str) -> list[str]:
        return self._callers.get(component, [])

    def get_upstream(self, component: str) -> Mapping[str, str]:
        """Return the transitive callers of `component`, nearest first, each mapped to its next hop toward it."""
        if component not in self._upstream:
            self._upstream[component] = _traverse_breadth_first(component, self._callers)
        return self._upstream[component]

    def get_downstream(self, component: str) -> Mapping[str, str]:
        """Return the transitive callees of `component`, nearest first, each mapped to its next hop toward it."""
        if component not in self._downstream:
            self._downstream[component] = _traverse_breadth_first(component, self._callees)
        return self._downstream[component]

    def find_path(self, component: str, dependent: str) -> tuple[str, ...]:
        """Return the shortest propagation path from `component` up to `dependent`, or () if there is none."""
        hops = self.get_downstream(dependent)
        if component != dependent and component not in hops:
            return ()
        path = [component]
        while path[-1] != dependent:
            path.append(hops[path[-1]])
        return tuple(path)


def _traverse_breadth_first(start: str, neighbours: Mapping[str, list[str]]) -> dict[str, str]:
    predecessors: dict[str, str] = {}
    queue = [start]
    for node in queue:
        for neighbour in neighbours.get(node, ()):
            if neighbour != start and neighbour not in predecessors:
                predecessors[neighbour] = node
                queue.append(neighbour)
    return predecessors

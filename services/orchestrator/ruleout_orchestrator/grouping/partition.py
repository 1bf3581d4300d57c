"""Partitions alert groups into incidents.

The partition is a pure function of the groups' alerts, their verdicts and the call graph. It is computed from scratch
each time, so it does not depend on arrival order, and a split is merely a different result.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import combinations

from ruleout.model.alert_group import AlertGroup
from ruleout_orchestrator.grouping.call_graph import CallGraph
from ruleout_orchestrator.grouping.rules import GroupingRules, are_concurrent, are_near

MIN_INDEPENDENT_CONFIDENCE = 0.6
"""A root cause with less confidence yields to a more confident one that explains its alerts."""


@dataclass(eq=False)
class GroupSet:
    """The groups of one incident."""

    groups: list[AlertGroup]
    locations: dict[tuple[str, str], str]
    """The cluster, the environment and each service's namespace, where an alert names them."""
    first_start: datetime
    last_start: datetime
    """The range of the times at which the groups began."""
    cause_group: AlertGroup | None = None
    """The group whose verdict gives the incident's root cause."""
    origin_rules: set[str] = field(default_factory=set)
    """The alert rules of those groups that have no alerting callee."""

    @property
    def cause(self) -> str | None:
        return self.cause_group.cause if self.cause_group else None

    @property
    def confidence(self) -> float:
        return self.cause_group.verdict.confidence if self.cause_group and self.cause_group.verdict else 0

    @property
    def is_awaiting_verdicts(self) -> bool:
        return all(group.verdict is None for group in self.groups)

    def select_primary(self) -> AlertGroup:
        """Return the group that represents the incident. It changes only if another has the answer and it does not."""

        def get_sort_key(group: AlertGroup) -> tuple[bool, bool, bool, datetime, str]:
            if group.verdict is None:
                lacks_answer = self.cause is not None and group.merged_into is not None
            else:
                lacks_answer = self.cause not in (None, group.cause) or group.verdict.is_failed
            is_new = group.verdict is None and not self.is_awaiting_verdicts
            return lacks_answer, group.merged_into is not None, is_new, group.received_at, group.investigation

        return min(self.groups, key=get_sort_key)


def partition_groups(groups: Iterable[AlertGroup], graph: CallGraph, rules: GroupingRules) -> list[GroupSet]:
    return _Partitioner(groups, graph, rules).compute_incidents()


class _Partitioner:
    def __init__(self, groups: Iterable[AlertGroup], graph: CallGraph, rules: GroupingRules) -> None:
        self._groups = sorted(groups, key=_get_order_key)
        self._graph, self._rules = graph, rules
        self._incidents = {group.investigation: _create_group_set(group) for group in self._groups}
        self._groups_by_service = _index_groups(self._groups, lambda group: [group.service or ""])
        self._subject_keys: dict[str, tuple[datetime, str, str]] = {}
        """By investigation, the sort key of the first group of its subject in its incident."""
        self._rule_names: dict[str, set[str]] = {}
        """By investigation, the alert rules of all groups of its subject in its incident."""

    def compute_incidents(self) -> list[GroupSet]:
        self._merge_same_subject()
        self._merge_same_cause()
        self._merge_explained()
        self._merge_neighbors()
        return self._list_incidents()

    def _merge_same_subject(self) -> None:
        """Merge the groups that another arrival order would have made one. The latest verdict speaks for them."""
        groups_by_subject = _index_groups(
            self._groups, lambda group: [f"service {group.service}" if group.service else f"rule {group.first.name}"]
        )
        for groups in groups_by_subject.values():
            for left, right in combinations(groups, 2):
                shared_rules = left.rule_names & right.rule_names
                is_spreading = any(are_concurrent(left, right, name) for name in shared_rules)
                if is_spreading or are_near(left, right, self._rules.window):
                    self._merge_sets(self._get_incident(left), self._get_incident(right))
        for incident in self._list_incidents():
            rule_names = {name for group in incident.groups for name in group.rule_names}
            self._rule_names |= {group.investigation: rule_names for group in incident.groups}
            subject_key = min(map(_get_order_key, incident.groups))
            self._subject_keys |= {group.investigation: subject_key for group in incident.groups}
            analyzed_groups = (group for group in incident.groups if group.verdict)
            latest_group = max(analyzed_groups, key=lambda group: group.alert_time, default=None)
            incident.cause_group = latest_group if latest_group and self._has_linked_cause(latest_group) else None

    def _has_linked_cause(self, group: AlertGroup) -> bool:
        """Return whether `group` has a root cause, other than one that the call graph shows to be unrelated to it."""
        cause, service, graph = group.cause, group.service, self._graph
        if not (cause and service and graph.get_neighbors(cause) and graph.get_neighbors(service)):
            return cause is not None
        causal_components = (cause, *(name.lower() for name in group.explains))
        return service in graph.find_dependents(causal_components) or cause in graph.find_dependents([service])

    def _merge_same_cause(self) -> None:
        groups_by_cause = _index_groups(self._groups, lambda group: filter(None, [self._get_incident(group).cause]))
        for groups in groups_by_cause.values():
            for left, right in combinations(groups, 2):
                incident, other = self._get_incident(left), self._get_incident(right)
                if incident is not other and (are_near(left, right, self._rules.window) or are_concurrent(left, right)):
                    self._merge_sets(incident, other)

    def _merge_explained(self) -> None:
        """Merge each incident that has no confident cause of its own into the most confident one that explains it."""
        for incident in sorted(self._list_incidents(), key=lambda incident: -incident.confidence):
            if incident.cause is None or self._get_incident(incident.groups[0]) is not incident:
                continue
            causal_components = (
                name.lower() for group in incident.groups if group.cause == incident.cause for name in group.explains
            )
            services = self._graph.find_dependents({incident.cause, *causal_components})
            self._merge_candidates(incident, services)

    def _merge_candidates(self, incident: GroupSet, services: set[str]) -> None:
        """Merge into `incident` the less confident incidents whose alerts and root cause are all within `services`."""
        candidates = [group for service in services for group in self._groups_by_service.get(service, ())]
        candidates += self._groups_by_service.get("", ())
        candidates.sort(key=_get_order_key)
        # The list grows during the iteration, so that each new member can bring in the groups that are near it.
        for member in incident.groups:
            for candidate in candidates:
                other = self._get_incident(candidate)
                if other is incident or other.confidence >= min(incident.confidence, MIN_INDEPENDENT_CONFIDENCE):
                    continue
                if not services.issuperset(filter(None, (other.cause, *(group.service for group in other.groups)))):
                    continue
                is_related = candidate.service or candidate.first.name in self._rule_names[member.investigation]
                if is_related and are_near(member, candidate, self._rules.neighbor_window):
                    self._merge_sets(incident, other)

    def _merge_neighbors(self) -> None:
        """Merge callers with their callees where no verdict says otherwise.

        Two callees whose alerts have no rule in common stay apart: a shared caller does not show a shared cause.
        """
        pairs = [pair for pair in self._iter_neighbor_pairs() if are_near(*pair, self._rules.neighbor_window)]
        pairs.sort(key=lambda pair: [self._subject_keys[group.investigation] for group in pair])
        caller_ids = {caller.investigation for caller, _ in pairs}
        for incident in self._list_incidents():
            if all(group.investigation not in caller_ids for group in incident.groups):
                incident.origin_rules = {name for group in incident.groups for name in group.rule_names}
        attached_subjects = set()
        for caller, callee in pairs:
            # A rule name is no evidence that the services that share it have one cause, so it links to only one.
            if not caller.service and self._subject_keys[caller.investigation] in attached_subjects:
                continue
            incident, other = sorted(map(self._get_incident, (caller, callee)), key=lambda entry: entry.cause is None)
            if incident.cause and not other.is_awaiting_verdicts:
                continue
            if incident.origin_rules and other.origin_rules and incident.origin_rules.isdisjoint(other.origin_rules):
                continue
            self._merge_sets(incident, other)
            if self._get_incident(caller) is self._get_incident(callee):
                attached_subjects.add(self._subject_keys[caller.investigation])

    def _iter_neighbor_pairs(self) -> Iterator[tuple[AlertGroup, AlertGroup]]:
        """Yield each group with those of its callees. A group without a service is paired with those of its rule."""
        groups_by_rule = _index_groups(self._groups, lambda group: self._rule_names[group.investigation])
        for group in self._groups:
            if group.service:
                for callee in sorted(self._graph.get_callees(group.service)):
                    yield from ((group, other) for other in self._groups_by_service.get(callee, ()))
            else:
                yield from ((group, other) for other in groups_by_rule[group.first.name] if other.service)

    def _merge_sets(self, incident: GroupSet, other: GroupSet) -> None:
        """Move the groups of `other` to `incident`, unless their locations differ or they span too long a time."""
        first_start, last_start = (
            min(incident.first_start, other.first_start),
            max(incident.last_start, other.last_start),
        )
        if incident is other or last_start - first_start > self._rules.max_age:
            return
        if any(incident.locations.get(key, value) != value for key, value in other.locations.items()):
            return
        incident.groups += other.groups
        incident.locations |= other.locations
        incident.origin_rules |= other.origin_rules
        incident.first_start, incident.last_start = first_start, last_start
        if other.confidence > incident.confidence:
            incident.cause_group = other.cause_group
        self._incidents |= {group.investigation: incident for group in other.groups}

    def _get_incident(self, group: AlertGroup) -> GroupSet:
        return self._incidents[group.investigation]

    def _list_incidents(self) -> list[GroupSet]:
        return list(dict.fromkeys(self._incidents.values()))


def _create_group_set(group: AlertGroup) -> GroupSet:
    alert, start = group.first, group.get_start_times()[0]
    locations = {
        ("cluster", ""): alert.cluster,
        ("environment", ""): alert.environment,
        ("namespace", group.service or alert.name): alert.namespace,
    }
    return GroupSet([group], {key: value for key, value in locations.items() if value}, start, start)


def _get_order_key(group: AlertGroup) -> tuple[datetime, str, str]:
    return group.get_start_times()[0], group.service or group.first.name, group.investigation


def _index_groups(
    groups: Iterable[AlertGroup], get_keys: Callable[[AlertGroup], Iterable[str]]
) -> dict[str, list[AlertGroup]]:
    groups_by_key = defaultdict(list)
    for group in groups:
        for key in get_keys(group):
            groups_by_key[key].append(group)
    return groups_by_key

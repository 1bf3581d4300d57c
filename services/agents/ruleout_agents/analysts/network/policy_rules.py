"""Evaluate NetworkPolicies: which ones isolate a workload, and whether they allow a call."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address, ip_network

from ruleout_agents.features.kubernetes.cluster import Cluster
from ruleout_agents.features.kubernetes.objects import Json, Resource, get_field, matches_selector
from ruleout_agents.features.kubernetes.ports import get_served_ports, resolve_port_number
from ruleout_agents.features.kubernetes.selector_index import SelectorIndex
from ruleout_agents.features.kubernetes.workloads import Workload

PeerRule = tuple[Resource, Json, Json | None]
"""A policy, one of its rules, and one peer of that rule. The peer is None if the rule allows every peer."""


class IsolatingPolicies:
    """The policies that isolate a workload in one direction."""

    def __init__(self, cluster: Cluster, policies: tuple[Resource, ...], direction: str) -> None:
        self.policies, self._cluster = policies, cluster
        self.rules = [(policy, rule) for policy in policies for rule in policy[f"spec.{direction}"]]
        self._peer_index: SelectorIndex[PeerRule] | None = None

    def is_any_port_allowed(self, ports: set[int], containers: list[Json]) -> bool:
        """Return whether a rule allows one of `ports` for some peer. Any rule does if `ports` is empty."""
        return any(_is_port_allowed(rule, ports, containers) for _, rule in self.rules)

    def is_call_allowed(self, peer: Workload, callee: Workload) -> bool:
        self._peer_index = self._peer_index or SelectorIndex(self._iter_peer_rules())
        ports = get_served_ports(callee)
        return any(
            (entry is None or _matches_peer(self._cluster, policy, entry, peer))
            and _is_port_allowed(rule, ports, callee.containers)
            for policy, rule, entry in self._peer_index.find_candidates(peer.label_sets[0])
        )

    def _iter_peer_rules(self) -> Iterator[tuple[Json, PeerRule]]:
        for policy, rule in self.rules:
            for entry in get_field(rule, "from") or get_field(rule, "to") or [None]:
                selector = None if get_field(entry, "ipBlock") else get_field(entry, "podSelector")
                yield selector, (policy, rule, entry)


class PolicyIndex:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        selectors = defaultdict(list)
        for policy in cluster.list_objects("NetworkPolicy"):
            policy_types = policy["spec.policyTypes"] or ["Ingress", *(["Egress"] if policy["spec.egress"] else [])]
            for direction in ("ingress", "egress"):
                if direction.capitalize() in policy_types:
                    selectors[policy.namespace, direction].append((policy["spec.podSelector"], policy))
        self._indexes = {key: SelectorIndex(items) for key, items in selectors.items()}
        self._results_by_workload: dict[tuple[Workload, str], IsolatingPolicies] = {}
        self._results_by_policies: dict[tuple[tuple[Resource, ...], str], IsolatingPolicies] = {}

    def find_isolating_policies(self, workload: Workload, direction: str) -> IsolatingPolicies:
        """Return the policies that select `workload` for `direction`, which is `ingress` or `egress`."""
        if (workload, direction) not in self._results_by_workload:
            index, labels = self._indexes.get((workload.namespace, direction)), workload.label_sets[0]
            candidates = index.find_candidates(labels) if index else ()
            policies = tuple(policy for policy in candidates if matches_selector(policy["spec.podSelector"], labels))
            # Workloads that have the same policies share one index of their peers.
            if (policies, direction) not in self._results_by_policies:
                self._results_by_policies[policies, direction] = IsolatingPolicies(self._cluster, policies, direction)
            self._results_by_workload[workload, direction] = self._results_by_policies[policies, direction]
        return self._results_by_workload[workload, direction]


def _matches_peer(cluster: Cluster, policy: Resource, entry: Json, peer: Workload) -> bool:
    if block := entry.get("ipBlock"):
        with suppress(ValueError, IndexError):
            address = ip_address(peer.active_pods[0]["status.podIP"] or "")
            in_networks = [
                address in ip_network(cidr, strict=False) for cidr in (block.get("cidr"), *get_field(block, "except"))
            ]
            return in_networks[0] and not any(in_networks[1:])
        return True
    if entry.get("namespaceSelector") is None:
        matches_namespace = peer.namespace == policy.namespace
    else:
        namespace = cluster.get_object("Namespace", "", peer.namespace)
        labels = {"kubernetes.io/metadata.name": peer.namespace, **(namespace.labels if namespace else {})}
        # Without the Namespace object its other labels are unknown, which must not count as a denial.
        are_labels_unknown = namespace is None and "kubernetes.io/metadata.name" not in str(entry["namespaceSelector"])
        matches_namespace = are_labels_unknown or matches_selector(entry["namespaceSelector"], labels)
    return matches_namespace and matches_selector(entry.get("podSelector"), peer.label_sets[0])


def _is_port_allowed(rule: Json, ports: set[int], containers: list[Json]) -> bool:
    port_rules = get_field(rule, "ports")
    for entry in port_rules:
        start_port = resolve_port_number(entry.get("port"), containers)
        if entry.get("port") is None or (
            start_port and any(start_port <= port <= (entry.get("endPort") or start_port) for port in ports)
        ):
            return True
    return not (port_rules and ports)

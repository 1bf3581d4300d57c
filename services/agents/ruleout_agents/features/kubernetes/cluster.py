"""The Kubernetes object graph: pod ownership, Service selection and host name resolution."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

import msgspec

from ruleout.model.incident import Incident
from ruleout_agents.features.kubernetes.objects import Event, Resource, get_field, has_labels, parse_timestamp
from ruleout_agents.features.kubernetes.workloads import Pod, Workload
from ruleout_agents.system.names import FuzzyNameIndex

WORKLOAD_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job", "ReplicaSet", "Rollout")
EVENT_CLOCK_SKEW_SECONDS = 90
"""Maximum error of an Event timestamp: kubectl rounds ages, and node clocks differ."""

ObjectKey = tuple[str, str, str]
_CLUSTER_SUFFIX_PATTERN = re.compile(r"\.svc(?:\.[\w.-]*)?$")


class Cluster:
    def __init__(self, rows: Iterable[tuple[str, str | None, str, str]], incident: Incident) -> None:
        self._objects: dict[ObjectKey, Resource] = {}
        self.events: dict[ObjectKey, list[Event]] = defaultdict(list)
        for kind, namespace, name, text in rows:
            raw = msgspec.json.decode(text)
            if kind == "Event":
                involved_object = get_field(raw, "involvedObject") or get_field(raw, "regarding")
                scope = (
                    "" if involved_object.get("kind") == "Node" else involved_object.get("namespace") or namespace or ""
                )
                self.events[involved_object.get("kind"), scope, involved_object.get("name")].append(
                    Event.from_json(raw)
                )
            else:
                new_resource = (Pod if kind == "Pod" else Resource)(kind, namespace or "", name, raw)
                self._objects[kind, new_resource.namespace, name] = new_resource
        self._objects_by_kind: dict[str, list[Resource]] = defaultdict(list)
        self._objects_by_scope: dict[tuple[str, str], list[Resource]] = defaultdict(list)
        for key, resource in sorted(self._objects.items()):
            self._objects_by_kind[resource.kind].append(resource)
            self._objects_by_scope[key[:2]].append(resource)
            resource.events = _filter_events(resource, self.events.get(key, []))
        self.incident = incident
        self.pods = [pod for pod in self.list_objects("Pod") if isinstance(pod, Pod)]
        self.workloads = self._build_workloads()
        self.workloads_by_component = {workload.component: workload for workload in self.workloads}
        self.workloads_by_pod = {pod: workload for workload in self.workloads for pod in workload.pods}

    def list_objects(self, kind: str, namespace: str | None = None) -> list[Resource]:
        if namespace is None:
            return self._objects_by_kind.get(kind, [])
        return self._objects_by_scope.get((kind, namespace), [])

    def get_object(self, kind: str, namespace: str, name: object) -> Resource | None:
        return self._objects.get((kind, namespace, str(name)))

    def is_missing(self, kind: str, namespace: str, name: object) -> bool:
        """Return whether the object is absent although others of its `kind` in `namespace` were captured."""
        return (kind, namespace) in self._objects_by_scope and self.get_object(kind, namespace, name) is None

    @cached_property
    def now(self) -> float:
        """The capture time of the objects, in seconds since the epoch."""
        if self.incident.captured_at:
            return self.incident.captured_at.timestamp()
        timestamps = [event.last_timestamp for events in self.events.values() for event in events]
        timestamps += [resource.created_at for resource in self._objects.values()]
        timestamps += [
            parse_timestamp(node.get_condition("Ready").get("lastHeartbeatTime")) for node in self.list_objects("Node")
        ]
        for container in (container for pod in self.pods for container in pod.containers):
            timestamps += [container.running_since, parse_timestamp(container.last_termination.get("finishedAt"))]
        return max(filter(None, timestamps), default=0.0)

    def compute_age(self, timestamp: float | None) -> float:
        """Return the seconds from `timestamp` to the capture time, or 0 if `timestamp` is unknown."""
        return self.now - timestamp if timestamp else 0.0

    @cached_property
    def backends(self) -> dict[Resource, list[Workload]]:
        """The workloads that each Service selects."""
        workloads_by_label: dict[tuple[str, str, str], dict[Workload, None]] = defaultdict(dict)
        for workload in self.workloads:
            for key, value in (item for labels in workload.label_sets for item in labels.items()):
                workloads_by_label[workload.namespace, key, str(value)][workload] = None
        backends_by_service, idle_workloads = (
            {},
            [workload for workload in self.workloads if not workload.active_pods and not workload.is_batch],
        )
        for service in self.list_objects("Service"):
            selector = service["spec.selector"]
            candidates = min(
                (
                    workloads_by_label[service.namespace, label, str(label_value)]
                    for label, label_value in selector.items()
                ),
                key=len,
                default={},
            )
            backends_by_service[service] = [
                workload
                for workload in candidates
                if any(has_labels(labels, selector) for labels in workload.label_sets)
            ]
            backends_by_service[service] = backends_by_service[service] or [
                workload for workload in idle_workloads if _can_select(service, workload)
            ]
        return backends_by_service

    @cached_property
    def services(self) -> dict[Workload, list[Resource]]:
        """The Services that select each workload."""
        services_by_workload = defaultdict(list)
        for service, workloads in self.backends.items():
            for workload in workloads:
                services_by_workload[workload].append(service)
        return services_by_workload

    @cached_property
    def aliases(self) -> dict[str, str]:
        """The workload that each pod, and each Service with one backend, stands for."""
        aliases = {
            service.name: backends[0].component for service, backends in self.backends.items() if len(backends) == 1
        }
        aliases |= {pod.name: workload.component for pod, workload in self.workloads_by_pod.items()}
        reserved_names = {*self.workloads_by_component, *(node.name for node in self.list_objects("Node"))}
        return {alias: component for alias, component in aliases.items() if alias not in reserved_names}

    @cached_property
    def service_names(self) -> FuzzyNameIndex:
        return FuzzyNameIndex({service.name for service in self.list_objects("Service")})

    def find_workload(self, namespace: str, name: str) -> Workload | None:
        workload = self.workloads_by_component.get(f"{namespace}/{name}") or self.workloads_by_component.get(name)
        return workload if workload and workload.namespace == namespace else None

    def resolve_service(self, host: str, namespace: str) -> Resource | None:
        """Return the Service that `host`, a name or cluster IP, resolves to from a pod in `namespace`."""
        if host in self._objects_by_ip:
            return self._objects_by_ip[host] if self._objects_by_ip[host].kind == "Service" else None
        return next(
            filter(
                None,
                (self.get_object("Service", *candidate) for candidate in _list_service_candidates(host, namespace)),
            ),
            None,
        )

    def find_pod_by_ip(self, address: str) -> Pod | None:
        return resource if isinstance(resource := self._objects_by_ip.get(address), Pod) else None

    def is_unknown_host(self, host: str, namespace: str) -> bool:
        """Return whether `host` can only be a Service name and no such Service exists."""
        if self.resolve_service(host, namespace) or host.replace(".", "").isdigit():
            return False
        scope = _CLUSTER_SUFFIX_PATTERN.sub("", host).rpartition(".")[2] if "." in host else namespace
        return ("Service", scope) in self._objects_by_scope

    @cached_property
    def _objects_by_ip(self) -> dict[str, Resource]:
        pods = {pod["status.podIP"]: pod for pod in self.pods if pod["status.podIP"] and not pod["spec.hostNetwork"]}
        return pods | {
            service["spec.clusterIP"]: service for service in self.list_objects("Service") if service["spec.clusterIP"]
        }

    def _build_workloads(self) -> list[Workload]:
        workloads: dict[ObjectKey, Workload] = {}
        for resource in (*(resource for kind in WORKLOAD_KINDS for resource in self.list_objects(kind)), *self.pods):
            key = self._find_root_owner(resource)
            if key not in workloads:
                root = self._objects.get(key) or Resource(*key, raw={}, events=self.events.get(key, []))
                workloads[key] = Workload(key[2], root)
            if isinstance(resource, Pod):
                workloads[key].pods.append(resource)
            elif resource is not workloads[key].resource:
                workloads[key].child_controllers.append(resource)
        namespace_counts = Counter(name for _, name in {key[1:] for key in workloads})
        for (_, namespace, name), workload in workloads.items():
            if namespace_counts[name] > 1 and namespace != self.incident.namespace:
                workload.component = f"{namespace}/{name}"
        return list(workloads.values())

    def _find_root_owner(self, resource: Resource) -> ObjectKey:
        """Return the key of the workload that owns `resource`, even if intermediate owners were not captured."""
        key = (resource.kind, resource.namespace, resource.name)
        template_hash = resource.labels.get("pod-template-hash")
        for _ in WORKLOAD_KINDS:
            owners = self._objects[key]["metadata.ownerReferences"] if key in self._objects else ()
            owner = next(
                (reference for reference in owners if reference.get("kind") in (*WORKLOAD_KINDS, "Node")), None
            )
            if owner is None:
                break
            if owner["kind"] == "Node":
                return "Pod", key[1], key[2].removesuffix(f"-{owner.get('name')}")
            key = (owner["kind"], key[1], str(owner.get("name")))
        if key[0] == "ReplicaSet" and key[2].endswith(f"-{template_hash}"):
            return "Deployment", key[1], key[2].rpartition("-")[0]
        return key


def _can_select(service: Resource, workload: Workload) -> bool:
    """Return whether `service` would select the pods of `workload`, which has none.

    Labels that an operator adds to running pods, such as `role`, are unknown and therefore ignored.
    """
    labels = workload.label_sets[0]
    comparable_labels = {key: value for key, value in service["spec.selector"].items() if key in labels}
    has_name_prefix = service.namespace == workload.namespace and service.name.startswith(f"{workload.resource.name}-")
    return has_name_prefix and bool(comparable_labels) and has_labels(labels, comparable_labels)


def _filter_events(resource: Resource, events: list[Event]) -> list[Event]:
    """Return the `events` of `resource`, oldest first.

    Events of an earlier object with the same name, such as a StatefulSet's previous pod, are excluded.
    """
    if not events:
        return []
    uid = resource["metadata.uid"] if resource.kind != "Node" else None
    min_timestamp = (resource.created_at or 0) - EVENT_CLOCK_SKEW_SECONDS
    current_events = (
        event
        for event in events
        if (not uid or event.uid in (None, uid))
        and (event.last_timestamp is None or event.last_timestamp >= min_timestamp)
    )
    return sorted(current_events, key=lambda event: (event.last_timestamp or 0, event.message))


def _list_service_candidates(host: str, namespace: str) -> list[tuple[str, str]]:
    """Return the (namespace, Service name) pairs that `host` can denote.

    A host is `service`, `service.namespace`, `pod.service` or `pod.service.namespace`.
    """
    labels = _CLUSTER_SUFFIX_PATTERN.sub("", host).split(".")
    if len(labels) == 1:
        return [(namespace, labels[0])]
    if len(labels) == 2:
        return [(labels[1], labels[0]), (namespace, labels[1])]
    return [(labels[2], labels[1])] if len(labels) == 3 else []

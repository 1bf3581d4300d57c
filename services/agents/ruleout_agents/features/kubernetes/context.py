"""The Kubernetes objects, configuration and error logs that every analyzer needs."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from ruleout.model.signals import Signal
from ruleout_agents.features.kubernetes.cluster import Cluster
from ruleout_agents.features.kubernetes.objects import Resource, parse_timestamp
from ruleout_agents.features.kubernetes.routes import extract_routes
from ruleout_agents.features.kubernetes.settings import Address, extract_addresses, resolve_environment
from ruleout_agents.features.kubernetes.workloads import Container, Pod, Workload
from ruleout_agents.features.logs.errors import LogFacts
from ruleout_agents.model.call_graph import CallGraph
from ruleout_agents.model.fault import format_count
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.model.origin import Origin
from ruleout_agents.system.error_targets import (
    GENERIC_SQL,
    UNREACHABLE_SIGNALS,
    ErrorTargetResolver,
    Product,
    identify_error_product,
    identify_server_product,
)
from ruleout_agents.system.errors import ErrorLogGroup
from ruleout_agents.system.names import Endpoint, FuzzyNameIndex

ACTIVE_WINDOW_SECONDS = 600
"""A failure that has not recurred within this time has ended."""
CHANGE_WINDOW_SECONDS = 1800
"""A change within this time may be the cause, even without an observed failure."""
NEW_OBJECT_SECONDS = 3600
"""An object younger than this is not yet known to work."""
MAX_STARTUP_RESTART_COUNT = 4
MAX_MESSAGE_LENGTH = 300


class ClusterContext:
    def __init__(self, cluster: Cluster, source: str, logs: LogFacts, calls: Iterable[tuple[str, str]]) -> None:
        self.cluster, self.origin, self._logs = cluster, Origin(source), logs
        self.env = {workload: resolve_environment(cluster, workload) for workload in cluster.workloads}
        self.addresses = [
            address
            for workload in cluster.workloads
            for address in extract_addresses(cluster, workload, self.env[workload])
        ]
        self.addresses += extract_routes(cluster)
        self.aliases = cluster.aliases
        self.error_groups = logs.error_groups
        self.calls = self._infer_calls()
        graph = CallGraph(
            {
                *self.calls,
                *((self.aliases.get(caller, caller), self.aliases.get(callee, callee)) for caller, callee in calls),
            }
        )
        servers = {
            workload.component: product
            for workload in cluster.workloads
            if (product := self._identify_product(workload))
        }
        self.resolver = ErrorTargetResolver(
            self.error_groups,
            cluster.workloads_by_component,
            servers,
            graph,
            self.resolve_endpoint,
            self._group_configured_endpoints(),
        )
        self.active_errors = [error for error in self.error_groups if self._is_active(error)]
        """Errors that are still being logged, and the last errors of failing workloads."""

    def build_evidence(self, resource: Resource, path: str, statement: str, quote: str | None = None) -> Measurement:
        """Return a measurement with `statement` about the field at `path` of `resource`, or its Events for `events`."""
        return Measurement(
            resource.name,
            Signal.OTHER,
            0.0,
            self.origin.source,
            resource.format_kubectl_command(path),
            custom_summary=statement,
            quote=quote,
        )

    def build_spec_evidence(self, workload: Workload, path: str, statement: str) -> Measurement:
        resource, prefix = workload.template_location
        return self.build_evidence(resource, f"{prefix}spec.{path}", statement)

    def build_readiness_evidence(self, workload: Workload) -> Measurement:
        pod_count_text = format_count(max(workload.desired_replicas, len(workload.active_pods)), "pod")
        text = f"{workload.component} has {workload.ready_replicas} of {pod_count_text} ready"
        return self.build_evidence(
            workload.resource if workload.resource.raw else workload.template_location[0], "status", text
        )

    def find_outage_evidence(self, workload: Workload) -> Measurement | None:
        """Return evidence that `workload` is unavailable: a caller's error, its readiness if degraded, or None."""
        if errors := self.errors_by_target.get(workload.component):
            return errors[-1].build_evidence()
        return self.build_readiness_evidence(workload) if workload.is_degraded else None

    def resolve_endpoint(self, client: str, endpoint: Endpoint) -> str | None:
        return next(
            (workload.component for workload in self.resolve_workloads(self.get_namespace(client), endpoint)), None
        )

    def resolve_workloads(self, namespace: str, endpoint: Endpoint) -> list[Workload]:
        """Return the workloads that `endpoint` resolves to from `namespace`, or would if their Service were correct."""
        cluster = self.cluster
        if service := cluster.resolve_service(endpoint.host, namespace):
            workload = cluster.find_workload(service.namespace, service.name)
            return cluster.backends[service] or ([workload] if workload else [])
        if pod := cluster.find_pod_by_ip(endpoint.host):
            return [cluster.workloads_by_pod[pod]]
        workload = cluster.find_workload(namespace, endpoint.name)
        return [workload] if workload and ("." not in endpoint.host or ".svc" in endpoint.host) else []

    def get_namespace(self, component: str) -> str:
        workload = self.cluster.workloads_by_component.get(component)
        return workload.namespace if workload else ""

    def get_active_errors(self, workload: Workload, *signals: Signal) -> list[ErrorLogGroup]:
        """Return the active errors of `workload` that have one of `signals`, except telemetry export errors."""
        errors = self.resolver.errors_by_component.get(workload.component, ())
        return [
            error
            for error in errors
            if error.signal in signals and self._is_active(error) and not error.is_telemetry_error
        ]

    def is_new(self, workload: Workload) -> bool:
        creation_times = [pod.created_at for pod in workload.active_pods] or [workload.resource.created_at]
        return any(self.cluster.compute_age(workload) < NEW_OBJECT_SECONDS for workload in creation_times)

    def has_recent_revision(self, workload: Workload) -> bool:
        """Return whether `workload` has a recent revision, whose faulty settings may not have been exercised yet."""
        return len(workload.child_controllers) > 1 and any(
            self.cluster.compute_age(revision.created_at) < CHANGE_WINDOW_SECONDS
            for revision in workload.child_controllers
        )

    def is_alerting(self, workload: Workload) -> bool:
        service = self.cluster.incident.service or ""
        return self.aliases.get(service, service) == workload.component

    def is_failing(self, component: str) -> bool:
        return component in self._failing_components

    def is_crashing(self, container: Container) -> bool:
        """Return whether `container` has terminated and has not run stably since."""
        termination, running_since = container.last_termination, container.running_since
        if not termination or (container.is_init and termination.get("exitCode") == 0):
            return False
        if running_since is None:
            return True
        start, end = parse_timestamp(termination.get("startedAt")), parse_timestamp(termination.get("finishedAt"))
        is_stable = self.cluster.compute_age(running_since) > (
            min(2 * (end - start) + 60, ACTIVE_WINDOW_SECONDS) if start and end else ACTIVE_WINDOW_SECONDS
        )
        # A few restarts followed by a passing readiness probe indicate a wait for a dependency.
        max_restart_count = (
            (MAX_STARTUP_RESTART_COUNT if container.spec.get("readinessProbe") else 1) if container.is_ready else 0
        )
        return not is_stable and container.restart_count > max_restart_count

    def get_pods_on_healthy_nodes(self, workload: Workload) -> list[Pod]:
        """Return the active pods of `workload`, except those on down nodes, whose status is unreliable."""
        return [pod for pod in workload.active_pods if pod.node not in self.down_nodes]

    @cached_property
    def down_nodes(self) -> set[str]:
        return {
            node.name
            for node in self.cluster.list_objects("Node")
            if node.get_condition("Ready").get("status") in ("False", "Unknown")
            or node.get_condition("NetworkUnavailable").get("status") == "True"
        }

    @cached_property
    def errors_by_target(self) -> dict[str, list[ErrorLogGroup]]:
        """Active errors by target: those that name the component, or that several clients log about its product."""
        errors_by_name, errors_by_server = defaultdict(list), defaultdict(list)
        for error in self.active_errors:
            named_components = self.resolver.find_named_components(error)
            for name in named_components:
                errors_by_name[name].append(error)
            if not named_components and (server := self.find_unreachable_server(error)):
                errors_by_server[server].append(error)
        for server, errors in errors_by_server.items():
            if len({error.component for error in errors}) > 1:
                errors_by_name[server] += errors
        return errors_by_name

    def find_unreachable_server(self, error: ErrorLogGroup) -> str | None:
        """Return the data store or registry that `error` fails to connect to, even if it names only the product."""
        if error.signal not in UNREACHABLE_SIGNALS or identify_error_product(error) is None:
            return None
        server = self.resolver.resolve_server(error)
        return server if server != error.component else None

    @cached_property
    def addresses_by_service(self) -> dict[Resource, list[Address]]:
        """The addresses that resolve to each Service."""
        grouped_addresses = defaultdict(list)
        for address in self.addresses:
            if service := self.cluster.resolve_service(address.endpoint.host, address.namespace):
                grouped_addresses[service].append(address)
        return grouped_addresses

    @cached_property
    def logged_ports(self) -> dict[str, set[int]]:
        ports_by_component = defaultdict(set)
        for component, port in self._logs.listening_ports:
            ports_by_component[self.aliases.get(component, component)].add(port)
        return ports_by_component

    @cached_property
    def workload_names(self) -> FuzzyNameIndex:
        return FuzzyNameIndex(self.cluster.workloads_by_component)

    @cached_property
    def _failing_components(self) -> set[str]:
        return {
            workload.component
            for workload in self.cluster.workloads
            if (workload.is_degraded and not workload.ready_replicas)
            or any(self.is_crashing(container) for pod in workload.active_pods for container in pod.containers)
            or (workload.is_batch and any(pod["status.phase"] == "Failed" for pod in workload.pods))
        }

    def _is_active(self, error: ErrorLogGroup) -> bool:
        # After a port conflict, the startup message comes from the process that holds the port and is no recovery.
        has_recovered = error.precedes_startup and error.signal is not Signal.PORT_IN_USE
        return error.is_ongoing or (self.is_failing(error.component) and not has_recovered)

    def _identify_product(self, workload: Workload) -> Product | None:
        images = (_parse_image_name(str(container.get("image"))) for container in workload.containers[:1])
        image_product, name_product = (
            identify_server_product(next(images, "")),
            identify_server_product(workload.resource.name),
        )
        if workload.is_batch:
            return None
        return image_product if image_product and image_product is not GENERIC_SQL else name_product

    def _group_configured_endpoints(self) -> dict[tuple[str, str], list[Endpoint]]:
        endpoints = defaultdict(list)
        for address in self.addresses:
            if address.client and (server := self.resolve_endpoint(address.client.component, address.endpoint)):
                endpoints[address.client.component, server].append(address.endpoint)
        return dict(endpoints)

    def _infer_calls(self) -> set[tuple[str, str]]:
        client_endpoints = [
            (address.client.component, address.endpoint) for address in self.addresses if address.client
        ]
        client_endpoints += [(self.aliases.get(name, name), endpoint) for name, endpoint in self._logs.connection_urls]
        # A server logs its clients by pod IP, so only host names and cluster IPs indicate an outgoing call.
        logged_endpoints = ((error.component, endpoint) for error in self.error_groups for endpoint in error.endpoints)
        client_endpoints += [
            (name, endpoint) for name, endpoint in logged_endpoints if not self.cluster.find_pod_by_ip(endpoint.host)
        ]
        return {
            (name, workload.component)
            for name, endpoint in set(client_endpoints)
            for workload in self.resolve_workloads(self.get_namespace(name), endpoint)
        }


def _parse_image_name(image: str) -> str:
    """Return `image` without registry and tag. A generic name keeps its parent path, as in `mssql/server`."""
    repository, _, name = image.rpartition("/")
    name = name.partition(":")[0]
    return f"{repository.rpartition('/')[2]}/{name}" if name in ("server", "free", "express", "enterprise") else name


def truncate_message(message: str) -> str:
    """Collapse whitespace in `message` and truncate it to its end, where wrapped Go errors have the cause."""
    text = " ".join(message.split())
    return text if len(text) <= MAX_MESSAGE_LENGTH else f"…{text[-MAX_MESSAGE_LENGTH:]}"

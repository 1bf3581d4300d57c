"""Read a component's name and platform from labels, by the conventions of exporters and service discovery."""

import re
from collections.abc import Mapping

from ruleout.model.system import Platform
from ruleout_gateway.formats.kubernetes.pod_names import infer_workload_name

Labels = Mapping[str, str]

COMPOSE_LABELS = ("container_label_com_docker_compose_service", "com_docker_compose_service", "compose_service")
_REGISTRY_LABELS = ("consul_service", "kubernetes_service", "kubernetes_name")
DISCOVERY_LABELS = (*COMPOSE_LABELS, *_REGISTRY_LABELS)
"""The labels under which relabeling rules usually keep the service's name from service discovery."""
WORKLOAD_LABELS = (
    *("component", "workload", "deployment", "statefulset", "daemonset", "cronjob", "k8s_deployment_name"),
    *("destination_workload", "horizontalpodautoscaler", *COMPOSE_LABELS),
)
SERVICE_LABELS = (
    *("exported_service", "service_name", "service", "app_kubernetes_io_name", "app", "application"),
    *_REGISTRY_LABELS,
)
POD_LABELS = ("exported_pod", "pod", "pod_name", "kubernetes_pod_name", "k8s_pod_name")
NODE_LABELS = ("node", "nodename", "kubernetes_node", "k8s_node_name", "host_name", "hostname", "host", "consul_node")
UNIT_LABELS = ("systemd_unit", "unit")
KUBERNETES_LABELS = (*POD_LABELS, "kubernetes_namespace", "k8s_namespace_name", "app_kubernetes_io_name")

# These values name the scrape target, not the component that the series describes.
_COLLECTOR_PATTERN = re.compile(
    r"kubelet|cadvisor|kube-state-metrics|node[-_]exporter|^kubernetes-(?:pods|nodes|service)|^(?:unknown|POD)$"
)


def find_label(labels: Labels, *keys: str) -> str | None:
    """Return the value of the first of `keys` in `labels` that does not name a collector, or None."""
    return next((labels[key] for key in keys if key in labels and not _COLLECTOR_PATTERN.search(labels[key])), None)


def is_host_metric(metric: str) -> bool:
    return metric.startswith(("node_", "kube_node_")) and not metric.startswith("node_namespace_")


def derive_component_and_instance(labels: Labels, metric: str = "") -> tuple[str | None, str | None]:
    """Return the component and the instance that the series with `labels` describes."""
    address = labels.get("instance")
    host = re.sub(r":\d+$", "", address) if address else None
    if is_host_metric(metric):
        return find_label(labels, "component", *NODE_LABELS) or host or find_label(labels, *SERVICE_LABELS, "job"), None
    if metric.startswith("traces_service_graph_") and "server" in labels:
        return labels["server"], None
    pod = find_label(labels, *POD_LABELS)
    is_scraped_externally = metric.startswith(("kube_", "kubelet_")) and not pod
    instance = pod or (None if is_scraped_externally else address)
    if workload := find_label(labels, *WORKLOAD_LABELS):
        return workload, instance
    service = find_label(labels, *SERVICE_LABELS)
    if pod:
        owner = infer_workload_name(pod)
        if owner == pod:
            candidates = (labels[key] for key in (*SERVICE_LABELS, "job", "container") if key in labels)
            owner = next((name for name in candidates if pod.startswith(f"{name}-")), pod)
        # A pod whose name is unrelated to the service's only relays its metrics, as a collector does.
        return (owner if not service or service in owner or owner in service else service), instance
    container = find_label(labels, "container", *(["name"] if labels.get("id", "").startswith("/") else []))
    job = (find_label(labels, "exported_job", "job") or "").rpartition("/")[2]
    if is_scraped_externally:
        return service or find_label(labels, "persistentvolumeclaim", "namespace", *NODE_LABELS) or job or host, None
    node = find_label(labels, *NODE_LABELS)
    return service or container or job or node or host or find_label(labels, "namespace"), instance


def identify_platform(labels: Labels) -> Platform:
    """Return the platform that the `labels` of a target or a container show."""
    if any(key in labels for key in KUBERNETES_LABELS):
        return Platform.KUBERNETES
    if any(key in labels for key in COMPOSE_LABELS):
        return Platform.COMPOSE
    if any(labels.get(key, "").endswith(".service") for key in UNIT_LABELS):
        return Platform.SYSTEMD
    return Platform.UNKNOWN

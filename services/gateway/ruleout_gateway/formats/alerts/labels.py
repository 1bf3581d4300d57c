"""Derive an alert's service and location from its labels or tags. No vendor guarantees any specific label."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ruleout.model.alert import Alert
from ruleout_gateway.formats.kubernetes.pod_names import infer_workload_name

_SERVICE_LABELS = (
    *("service", "service_name", "service.name", "app", "application", "app_kubernetes_io_name", "workload"),
    *("deployment", "statefulset", "daemonset", "kube_service", "kube_deployment", "destination_workload"),
)
_FALLBACK_SERVICE_LABELS = ("container", "job")
_LABELS_BY_FIELD = {
    "namespace": ("namespace", "kube_namespace", "k8s_namespace_name", "kubernetes_namespace"),
    "cluster": ("cluster", "kube_cluster_name", "k8s_cluster_name", "cluster_name"),
    "environment": ("environment", "env", "deployment_environment"),
    "severity": ("severity", "priority"),
}
# Prometheus labels a series with its exporter, which is not the alerting service.
_EXPORTER_PATTERN = re.compile(r"kube-state-metrics|kubelet|cadvisor|exporter|blackbox|pushgateway|^kubernetes-|^node$")


def build_alert(labels: Mapping[str, str], **fields: Any) -> Alert:
    """Build an alert from `fields`, taking missing or empty ones from `labels`."""
    label_fields = {field: _get_first_label(labels, names) for field, names in _LABELS_BY_FIELD.items()}
    explicit_fields = {field: value for field, value in fields.items() if value}
    return Alert.model_validate({"labels": labels, "service": infer_service(labels), **label_fields, **explicit_fields})


def parse_tags(tags: Iterable[str]) -> dict[str, str]:
    """Parse `tags` such as `env:prod` into labels."""
    return {name: value for name, colon, value in (tag.strip().partition(":") for tag in tags) if colon}


def infer_service(labels: Mapping[str, str]) -> str | None:
    workload = infer_workload_name(labels.get("pod") or labels.get("pod_name") or "")
    names = (*map(labels.get, _SERVICE_LABELS), workload, *map(labels.get, _FALLBACK_SERVICE_LABELS))
    return next((name for name in names if name and not _EXPORTER_PATTERN.search(name)), None)


def _get_first_label(labels: Mapping[str, str], names: Iterable[str]) -> str | None:
    return next(filter(None, map(labels.get, names)), None)

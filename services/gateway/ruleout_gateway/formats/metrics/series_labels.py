"""Derive a component, a metric and an instance from the labels of a Prometheus series."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ruleout_gateway.formats.metrics.label_conventions import (
    NODE_LABELS,
    POD_LABELS,
    SERVICE_LABELS,
    WORKLOAD_LABELS,
    derive_component_and_instance,
)
from ruleout_gateway.formats.metrics.label_conventions import Labels as Labels
from ruleout_gateway.formats.metrics.targets import TargetIndex

_INSTANCE_LABELS = {
    *POD_LABELS,
    "instance",
    "uid",
    "container_id",
    "pod_ip",
    "pod_template_hash",
    "service_instance_id",
}
_CONTAINER_LABELS = {"id", "name", "image"}

_LABEL_PATTERN = re.compile(r"""([\w.]+)\s*[=:]\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^,}\s]*))""")


class SeriesName(NamedTuple):
    component: str | None
    metric: str
    instance: str | None


def derive_series_names(
    series: Sequence[Labels], default_metric: str, targets: TargetIndex | None = None
) -> list[SeriesName]:
    """Return a unique name for each distinct label set. `default_metric` is used if `__name__` is missing.

    `targets` defaults to the targets of `series`.
    """
    series = [{key.replace(".", "_"): value for key, value in labels.items() if value} for labels in series]
    targets = targets or TargetIndex(series)
    names = [_derive_series_name(labels, default_metric, targets, keep_all_labels=False) for labels in series]
    name_counts = Counter(
        name for name, _ in {(name, frozenset(labels.items())) for name, labels in zip(names, series, strict=True)}
    )
    return [
        name if name_counts[name] == 1 else _derive_series_name(labels, default_metric, targets, keep_all_labels=True)
        for name, labels in zip(names, series, strict=True)
    ]


def parse_labels(text: str) -> dict[str, str] | None:
    """Parse the labels of `name{key="value"}`, as Prometheus and Grafana print a series. Return None for other text."""
    name, brace, label_text = text.partition("{")
    if not brace or not label_text.rstrip().endswith("}"):
        return None
    labels = {
        key: re.sub(r"\\(.)", r"\1", double_quoted) or single_quoted or unquoted
        for key, double_quoted, single_quoted, unquoted in _LABEL_PATTERN.findall(label_text)
    }
    # Grafana labels the result of an unnamed query "Value" or "Value #A".
    return labels if re.fullmatch(r"\s*(?:Value(?: #\w+)?\s*)?", name) else {"__name__": name.strip()} | labels


def _derive_series_name(
    labels: Labels, default_metric: str, targets: TargetIndex, *, keep_all_labels: bool
) -> SeriesName:
    metric = labels.get("__name__", default_metric)
    component, instance = targets.identify_series(labels, metric)
    metric_labels = {key: value for key, value in labels.items() if key != "__name__"}
    if not keep_all_labels:
        names = (component, derive_component_and_instance(labels, metric)[0])
        instance_keys = _INSTANCE_LABELS | (_CONTAINER_LABELS if labels.get("id", "").startswith("/") else set())
        component_keys = {
            *WORKLOAD_LABELS,
            *SERVICE_LABELS,
            *NODE_LABELS,
            "job",
            "container",
            "namespace",
            "server",
            "persistentvolumeclaim",
        }
        metric_labels = {
            key: value
            for key, value in metric_labels.items()
            if key not in instance_keys and not (key in component_keys and value in names)
        }
    label_text = ",".join(
        f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in sorted(metric_labels.items())
    )
    return SeriesName(component, f"{metric}{{{label_text}}}" if label_text else metric, instance)

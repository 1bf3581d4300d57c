"""Derive rollouts from the revisions that Kubernetes stores of each workload's pod template."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

import polars as pl

from ruleout_gateway.formats.message_text import format_list
from ruleout_gateway.sources.base.change_rows import ChangeRow, build_changes_table
from ruleout_gateway.sources.base.query_context import TimeWindow

KubernetesObject = dict[str, Any]


def build_rollouts_table(revisions: Sequence[KubernetesObject], window: TimeWindow) -> pl.DataFrame:
    """Return the changes in `window` that `revisions`, which are ReplicaSets and ControllerRevisions, show."""
    histories: dict[tuple[str, str], list[KubernetesObject]] = {}
    for revision in sorted(revisions, key=_get_revision_number):
        for owner in revision["metadata"].get("ownerReferences", [])[:1]:
            histories.setdefault((revision["metadata"]["namespace"], owner["name"]), []).append(revision)
    rows = (
        _build_change_row(name, old, new) for (_, name), history in histories.items() for old, new in pairwise(history)
    )
    return build_changes_table(rows, window)


def _build_change_row(component: str, old: KubernetesObject, new: KubernetesObject) -> ChangeRow:
    before, after = _get_pod_spec(old), _get_pod_spec(new)
    differences = list(_iter_differences(before, after))
    kind = "deployment" if any(difference.startswith("image ") for difference in differences) else "config"
    summary = f"revision {_get_revision_number(new)}: {format_list(differences) or 'restarted'}"
    time = datetime.fromisoformat(new["metadata"]["creationTimestamp"])
    return ChangeRow(time, component, kind if differences else "restart", summary)


def _iter_differences(before: KubernetesObject, after: KubernetesObject) -> Iterator[str]:
    """Yield the differences between two pod specs. Only image values are included, since others may be secrets."""
    old_containers = {container["name"]: container for container in before.get("containers", [])}
    for container in after.get("containers", []):
        old = old_containers.get(container["name"], {})
        if old.get("image") != container.get("image"):
            yield f"image {old.get('image', 'none')} to {container.get('image')}"
        environments = [{variable["name"]: variable for variable in spec.get("env", [])} for spec in (old, container)]
        yield from (f"env {name}" for name in _list_changed_keys(*environments))
        yield from (key for key in _list_changed_keys(old, container) if old and key not in ("image", "env"))
    yield from (key for key in _list_changed_keys(before, after) if key != "containers")


def _list_changed_keys(before: KubernetesObject, after: KubernetesObject) -> list[str]:
    return sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))


def _get_revision_number(revision: KubernetesObject) -> int:
    annotations = revision["metadata"].get("annotations", {})
    annotated_numbers = (value for key, value in annotations.items() if key.endswith("/revision") and value.isdecimal())
    return int(revision.get("revision") or next(annotated_numbers, 0))


def _get_pod_spec(revision: KubernetesObject) -> KubernetesObject:
    spec: KubernetesObject = revision.get("data", revision).get("spec", {}).get("template", {}).get("spec", {})
    return spec

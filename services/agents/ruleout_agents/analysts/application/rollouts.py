"""Detect a new revision whose pods fail, and classify what it changed."""

import re
from collections.abc import Iterator
from math import inf

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.kubernetes.context import ClusterContext
from ruleout_agents.features.kubernetes.objects import Json, Resource, get_field, parse_quantity
from ruleout_agents.features.kubernetes.settings import get_command_line, get_required_references
from ruleout_agents.features.kubernetes.startup import MAX_STARTUP_SECONDS
from ruleout_agents.features.kubernetes.workload_analyzer import define_workload_analyzer
from ruleout_agents.features.kubernetes.workloads import Pod, Workload
from ruleout_agents.model.fault import (
    CERTAIN_SCORE,
    LIKELY_SCORE,
    STRONG_SCORE,
    CausalDepth,
    FailedRollout,
    format_list,
)
from ruleout_agents.model.measurement import Measurement

MAX_REVISION_AGE_SECONDS = 3 * 3600
MIN_ERROR_COUNT = 3
MIN_PROBE_ERROR_COUNT = 10
_CHANGE_RULES = (
    (r"(?i)^env \S*(?:pass|pwd|secret|token|user)", Signal.WRONG_CREDENTIALS),
    (r"(?i)^env \S*(?:hosts?|_port|addr(?:s|ess|esses)?|ur[il]s?|endpoints?|servers?)$", Signal.WRONG_ADDRESS),
    (r"^dns", Signal.UNRESOLVED),
)
_CODE_ERROR_PATTERN = re.compile(
    r"NullPointer|NullReference|ClassCast|IndexOutOf|NoSuchMethod|NoClassDefFound|runtime error: |NoMethodError"
    r"|\b(?:Type|Key|Attribute|Name|Index|Reference|ZeroDivision)Error\b"
)


@define_workload_analyzer(Analyst.APPLICATION)
def detect_failed_rollouts(context: ClusterContext, workload: Workload) -> Iterator[FailedRollout]:
    """Yield the newest revision of `workload` if it is recent, has pods and changed a setting."""
    revisions = sorted(
        (resource for resource in workload.child_controllers if resource.kind == "ReplicaSet"),
        key=_get_revision_sort_key,
    )
    if len(revisions) < 2 or context.cluster.compute_age(revisions[-1].created_at) > MAX_REVISION_AGE_SECONDS:
        return
    old_revision, new_revision = revisions[-2:]
    new_pods = [
        pod for pod in context.get_pods_on_healthy_nodes(workload) if pod.name.startswith(f"{new_revision.name}-")
    ]
    containers = [container for pod in new_pods for container in pod.containers]
    is_stuck = any(
        not container.is_ready and context.cluster.compute_age(container.running_since) > MAX_STARTUP_SECONDS
        for container in containers
    )
    is_down = is_stuck or any(map(context.is_crashing, containers)) or any(map(_has_probe_server_errors, new_pods))
    old_fields, new_fields = (
        _flatten_pod_spec(old_revision["spec.template.spec"]),
        _flatten_pod_spec(new_revision["spec.template.spec"]),
    )
    changed_keys = sorted(key for key in {*old_fields, *new_fields} if old_fields.get(key) != new_fields.get(key))
    if not changed_keys or not new_pods:
        return
    signal, depth = _classify_change(changed_keys, old_fields, new_fields)
    changes = format_list(
        f"{key} from {old_fields.get(key, 'unset')} to {new_fields.get(key, 'unset')}" for key in changed_keys
    )
    impact = (
        (context.find_outage_evidence(workload) or context.build_readiness_evidence(workload))
        if is_down
        else _find_request_errors(context, workload)
    )
    old_ready_count = old_revision["status.readyReplicas"]
    corroboration = (
        context.build_evidence(old_revision, "status", f"the pods of the earlier {old_revision} are still ready")
        if old_ready_count and is_down
        else None
    )
    score = CERTAIN_SCORE if corroboration else STRONG_SCORE if is_down else LIKELY_SCORE
    if not is_down and depth is CausalDepth.EXPLICIT:
        depth = CausalDepth.INFERRED
    text = (
        f"the pods of the new {new_revision} fail; it changed {changes}"
        if impact
        else f"the new {new_revision} changed {changes}"
    )
    evidence = context.build_evidence(new_revision, "spec.template.spec", text)
    evidence.onset = new_revision.created_at
    is_recent = context.has_recent_revision(workload)
    yield FailedRollout(workload.component, signal, depth, score, is_recent, evidence, impact, corroboration)


def _has_probe_server_errors(pod: Pod) -> bool:
    """Return whether `pod` repeatedly answers its probe with 5xx.

    A slow-starting pod refuses the connection instead.
    """
    events = [event for event in pod.get_events("Unhealthy") if "statuscode: 5" in event.message]
    # A mesh proxy returns 500 while the application is not yet listening.
    has_mesh_proxy = any(container.name.endswith("-proxy") for container in pod.containers)
    return not pod.is_ready and not has_mesh_proxy and sum(event.count for event in events) >= MIN_PROBE_ERROR_COUNT


def _find_request_errors(context: ClusterContext, workload: Workload) -> Measurement | None:
    """Return evidence that new pods of `workload` fail requests although they pass their probes, or None."""
    logged_errors = context.get_active_errors(workload, Signal.EXCEPTION, Signal.PROCESS_CRASH, Signal.ERROR_LOG)
    errors = [error for error in logged_errors if _CODE_ERROR_PATTERN.search(error.line) and not error.is_persistent]
    errors += [
        error for error in context.errors_by_target.get(workload.component, ()) if error.signal is Signal.UPSTREAM_ERROR
    ]
    return (
        errors[-1].build_evidence()
        if context.has_recent_revision(workload) and sum(error.count for error in errors) >= MIN_ERROR_COUNT
        else None
    )


def _classify_change(
    changed_keys: list[str], old_fields: dict[str, str], new_fields: dict[str, str]
) -> tuple[Signal | None, CausalDepth]:
    """Return the signal and causal depth for `changed_keys`.

    If the image is unchanged, a setting is at fault. The signal is None if its name does not tell which kind.
    """
    if any(key.startswith("image") for key in changed_keys):
        return Signal.FAILED_ROLLOUT, CausalDepth.INFERRED
    sources = [key for key in changed_keys if key.startswith(("Secret ", "ConfigMap "))]
    settings = [key for key in changed_keys if key not in sources]
    for pattern, signal in _CHANGE_RULES:
        if settings and all(re.search(pattern, key) and key in new_fields for key in settings):
            return signal, CausalDepth.INFERRED
    if sources and not any(key in new_fields for key in sources):
        return Signal.MISSING_OBJECT, CausalDepth.EXPLICIT
    if changed_keys == ["limits.cpu"] and 0 < parse_quantity(new_fields.get("limits.cpu")) < (
        parse_quantity(old_fields.get("limits.cpu")) or inf
    ):
        return Signal.LOW_CPU_LIMIT, CausalDepth.EXPLICIT
    return None, CausalDepth.INFERRED


def _get_revision_sort_key(revision: Resource) -> tuple[float, float]:
    return parse_quantity(
        revision["metadata.annotations"].get("deployment.kubernetes.io/revision")
    ), revision.created_at or 0


def _flatten_pod_spec(spec: Json) -> dict[str, str]:
    """Return the settings of the pod `spec` that determine whether it works, as a flat mapping for comparison."""
    fields = {name: str(spec[name]) for name in ("dnsPolicy", "dnsConfig", "serviceAccountName") if spec.get(name)}
    fields |= {f"{kind} {name}": "used" for kind, name in get_required_references(spec)}
    containers = get_field(spec, "containers")
    for container in containers:
        suffix = f" of {container.get('name')}" if container is not containers[0] else ""
        fields[f"image{suffix}"] = str(container.get("image"))
        fields[f"command{suffix}"] = " ".join(get_command_line(container)) or "unset"
        fields |= {
            f"limits.{resource_name}{suffix}": str(limit)
            for resource_name, limit in get_field(container, "resources.limits").items()
        }
        fields |= {
            f"env {variable.get('name')}": str(variable.get("value", "a reference"))
            for variable in get_field(container, "env")
        }
    return fields

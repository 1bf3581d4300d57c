"""Detect probes that fail a healthy container, as opposed to probes that report an unhealthy one."""

import re
from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.kubernetes.context import ACTIVE_WINDOW_SECONDS, ClusterContext, truncate_message
from ruleout_agents.features.kubernetes.objects import Event, Json, get_field, parse_timestamp
from ruleout_agents.features.kubernetes.ports import (
    PROBE_KINDS,
    get_listening_ports,
    get_probe_port,
    resolve_port_number,
)
from ruleout_agents.features.kubernetes.startup import MAX_STARTUP_SECONDS
from ruleout_agents.features.kubernetes.workload_analyzer import define_workload_analyzer
from ruleout_agents.features.kubernetes.workloads import Container, Pod, Workload
from ruleout_agents.model.fault import (
    CERTAIN_SCORE,
    LIKELY_SCORE,
    POSSIBLE_SCORE,
    STRONG_SCORE,
    CausalDepth,
    Fault,
    create_fault,
    format_count,
    format_list,
)

MESH_PORTS = range(15000, 15100)
_WRONG_PROTOCOL_PATTERN = (
    r"malformed HTTP|HTTP response to HTTPS|not look like a TLS|server preface|does not implement the grpc"
)
_WRONG_PATH_PATTERN = r"statuscode: 40[0-5]"
_WRONG_COMMAND_PATTERN = r"executable file not found|no such file or directory.*unknown|command not found"


@define_workload_analyzer(Analyst.APPLICATION, priority=80)
def detect_misconfigured_probes(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    for pod in context.get_pods_on_healthy_nodes(workload):
        for container in pod.containers:
            for kind in (kind for kind in PROBE_KINDS if container.spec.get(kind)):
                if fault := _diagnose_probe(context, workload, pod, container, kind):
                    yield fault


def is_killed_by_probe(pod: Pod, container: Container) -> bool:
    kill_events = [event for event in pod.get_events("Killing") if f"{container.name} failed" in event.message]
    has_probe_failures = any(_get_probe_failures(pod, container, kind) for kind in PROBE_KINDS[:2])
    return bool(kill_events) or (has_probe_failures and container.last_termination.get("exitCode") in (137, 143))


def _get_probe_failures(pod: Pod, container: Container, kind: str) -> list[Event]:
    """Return the failure Events of the `kind` probe of `container`.

    An Event does not name its container, so it is matched by the port in its message.
    """
    if not container.spec.get(kind):
        return []
    probe_port = resolve_port_number(get_probe_port(container.spec[kind]), [container.spec])
    events = [
        event for event in pod.get_events("Unhealthy") if event.message.lower().startswith(kind.removesuffix("Probe"))
    ]
    return [
        event
        for event in events
        if (port := re.search(r"\.\d+:(\d+)", event.message)) is None or int(port[1]) == probe_port
    ]


def _diagnose_probe(
    context: ClusterContext, workload: Workload, pod: Pod, container: Container, kind: str
) -> Fault | None:
    failures = _get_probe_failures(pod, container, kind)
    has_recent_exit = (
        context.cluster.compute_age(parse_timestamp(container.last_termination.get("finishedAt")))
        < ACTIVE_WINDOW_SECONDS
    )
    is_restarting = (
        kind != "readinessProbe"
        and container.restart_count > 0
        and has_recent_exit
        and is_killed_by_probe(pod, container)
    )
    is_unready = not container.is_ready and container.running_since is not None
    is_restart_imminent = (
        kind == "livenessProbe" and sum(event.count for event in failures) > 1 and not container.restart_count
    )
    if not (is_restarting or is_unready or is_restart_imminent):
        return None
    label = kind.replace("Probe", " probe")
    message = failures[-1].message if failures else ""
    corroboration = (
        context.build_evidence(pod, "events", f"{pod}: {truncate_message(message)}", message) if failures else None
    )
    restart_evidence = context.build_evidence(
        pod, "status", f"{pod} was restarted {format_count(container.restart_count, 'time')}"
    )
    impact = context.find_outage_evidence(workload) or (restart_evidence if is_restarting else None)

    def create_probe_fault(text: str, score: float, depth: CausalDepth) -> Fault:
        evidence = context.build_evidence(pod, f"spec.containers[*].{kind}", f"{label} {text}")
        return create_fault(
            workload.component,
            Signal.PROBE_MISMATCH,
            score,
            evidence,
            depth=depth,
            impact_evidence=impact,
            corroborating_evidence=corroboration,
        )

    # A service mesh rewrites the pod's probe to its own port; the template keeps the original.
    probe = next(
        (spec[kind] for spec in workload.containers if spec.get("name") == container.name and spec.get(kind)), None
    )
    if not probe or resolve_port_number(get_probe_port(container.spec[kind]), []) not in MESH_PORTS:
        probe = container.spec[kind]
    if mismatch := _describe_port_mismatch(context, workload, pod, container, probe):
        if failures or (
            is_unready and not pod.events and context.cluster.compute_age(container.running_since) > MAX_STARTUP_SECONDS
        ):
            return create_probe_fault(mismatch, CERTAIN_SCORE, CausalDepth.EXPLICIT)
        return None
    recent_failures = [
        event
        for event in failures
        if is_restarting or is_unready or context.cluster.compute_age(event.last_timestamp) < ACTIVE_WINDOW_SECONDS / 5
    ]
    if mismatch := _describe_request_mismatch(probe, " ".join(event.message for event in recent_failures)):
        return create_probe_fault(mismatch, CERTAIN_SCORE, CausalDepth.EXPLICIT)
    if is_restarting and failures and container.last_termination.get("reason") != "OOMKilled":
        delay, period = probe.get("initialDelaySeconds") or 0, probe.get("periodSeconds") or 10
        threshold = probe.get("failureThreshold") or 3
        timing_text = f"initialDelaySeconds {delay}, periodSeconds {period}, failureThreshold {threshold}"
        kill_count_text = format_count(container.restart_count, "time")
        text = (
            f"gives {container.name} {delay + period * threshold} s to answer ({timing_text}), "
            f"and has killed it {kill_count_text}"
        )
        if container.restart_count > 2 or not container.is_ready:
            return create_probe_fault(
                text, STRONG_SCORE if container.restart_count > 1 else LIKELY_SCORE, CausalDepth.INFERRED
            )
        if container.restart_count > 1 and context.is_crashing(container):
            return create_probe_fault(text, POSSIBLE_SCORE, CausalDepth.INFERRED)
    if (
        is_unready
        and not failures
        and kind != "livenessProbe"
        and (probe.get("initialDelaySeconds") or 0) > ACTIVE_WINDOW_SECONDS
    ):
        return create_probe_fault(
            f"first runs after initialDelaySeconds {probe['initialDelaySeconds']}", STRONG_SCORE, CausalDepth.INFERRED
        )
    return None


def _describe_port_mismatch(
    context: ClusterContext, workload: Workload, pod: Pod, container: Container, probe: Json
) -> str | None:
    port = get_probe_port(probe)
    listening_ports = {number for pod_container in pod.containers for number in get_listening_ports(pod_container.spec)}
    number = resolve_port_number(port, [container.spec])
    if (
        port is None
        or not listening_ports
        or number in listening_ports
        or number in context.logged_ports.get(workload.component, ())
    ):
        return None
    if number in MESH_PORTS:
        return None
    return (
        f"uses port {port}; the container listens on "
        f"{format_list(get_listening_ports(container.spec) or listening_ports)}"
    )


def _describe_request_mismatch(probe: Json, failure_text: str) -> str | None:
    request = get_field(probe, "httpGet")
    if re.search(_WRONG_PROTOCOL_PATTERN, failure_text):
        protocol = request.get("scheme", "HTTP") if request else "gRPC"
        return f"speaks {protocol} to port {get_probe_port(probe)}, which answers in another protocol"
    if request and (status := re.search(_WRONG_PATH_PATTERN, failure_text)):
        return f"asks for {request.get('path', '/')}, which answers {status[0][-3:]}"
    if probe.get("exec") and re.search(_WRONG_COMMAND_PATTERN, failure_text):
        return f"runs {' '.join(get_field(probe, 'exec.command'))!r}, which the image does not have"
    return None

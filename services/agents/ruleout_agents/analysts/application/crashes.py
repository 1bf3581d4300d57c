"""Detect containers that crash after starting, and infer the cause from their error logs."""

import re
from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.kubernetes.context import (
    ACTIVE_WINDOW_SECONDS,
    CHANGE_WINDOW_SECONDS,
    ClusterContext,
    truncate_message,
)
from ruleout_agents.features.kubernetes.objects import parse_timestamp
from ruleout_agents.features.kubernetes.startup import find_startup_race
from ruleout_agents.features.kubernetes.workload_analyzer import define_workload_analyzer
from ruleout_agents.features.kubernetes.workloads import Container, Pod, Workload, describe_memory_limit
from ruleout_agents.features.logs.error_groups import SERVER_REJECTION_PATTERN
from ruleout_agents.features.logs.rejections import LOGIN_REJECTED_PATTERN
from ruleout_agents.model.fault import (
    CERTAIN_SCORE,
    LIKELY_SCORE,
    POSSIBLE_SCORE,
    STRONG_SCORE,
    CausalDepth,
    Fault,
    create_fault,
    format_count,
)
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.system.error_targets import identify_error_product

_FATAL_LOG_RULES = (
    (Signal.PORT_IN_USE, Signal.PORT_TAKEN, "cannot bind its port"),
    (Signal.ALLOCATION_FAILURE, Signal.OOM_KILLED, "runs out of memory"),
    (Signal.DISK_FULL, Signal.OUT_OF_SPACE, "has no disk space left"),
    (Signal.PERMISSION_FAILURE, Signal.ACCESS_REFUSED, "is denied access"),
    (Signal.READ_ONLY, Signal.ACCESS_REFUSED, "writes to a read-only file system"),
    (Signal.AUTH_FAILURE, Signal.WRONG_CREDENTIALS, "cannot log in"),
    (Signal.CERTIFICATE_FAILURE, Signal.INVALID_CERTIFICATE, "rejects a certificate"),
    (Signal.DNS_FAILURE, Signal.UNRESOLVED, "cannot resolve a name"),
)
_MISSING_SETTING_PATTERN = re.compile(
    r"(?i)could not resolve placeholder|(?:env\w*|variable) \S+ (?:is )?(?:not set|required|missing)"
    r"|(?:missing|required) (?:required )?env\w* var|keyerror: '[A-Z_]+'"
)
_APPLICATION_ERROR_SIGNALS = (Signal.PROCESS_CRASH, Signal.EXCEPTION, Signal.ERROR_LOG)


@define_workload_analyzer(Analyst.APPLICATION, priority=90)
def detect_crashes(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    for pod in [] if workload.is_batch else context.get_pods_on_healthy_nodes(workload):
        for container in pod.containers:
            termination = container.last_termination
            if termination and not (container.is_init and termination.get("exitCode") == 0):
                yield _create_crash_fault(context, workload, pod, container)


@define_workload_analyzer(Analyst.APPLICATION, priority=100)
def detect_failed_jobs(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    newest_pod = max(workload.pods, key=lambda pod: (pod.created_at or 0, pod.name), default=None)
    if not workload.is_batch or newest_pod is None or newest_pod["status.phase"] == "Succeeded":
        return
    for container in (container for container in newest_pod.containers if container.last_termination.get("exitCode")):
        termination = container.last_termination
        is_oom_killed = termination.get("reason") == "OOMKilled"
        text = f"{newest_pod} started, and container {container.name} exited with code {termination['exitCode']}"
        evidence = context.build_evidence(
            newest_pod,
            "status.containerStatuses",
            text + (f"; {describe_memory_limit(container)}" if is_oom_killed else ""),
        )
        is_stale = context.cluster.compute_age(
            parse_timestamp(termination.get("finishedAt"))
        ) > CHANGE_WINDOW_SECONDS and not context.is_alerting(workload)
        refutation = (
            context.build_evidence(newest_pod, "status", f"{newest_pod} failed more than half an hour ago")
            if is_stale
            else None
        )
        yield create_fault(
            workload.component,
            Signal.OOM_KILLED if is_oom_killed else Signal.FAILED_JOB,
            STRONG_SCORE if context.is_alerting(workload) else POSSIBLE_SCORE,
            evidence,
            depth=CausalDepth.EXPLICIT if is_oom_killed else CausalDepth.EFFECT,
            impact_evidence=evidence,
            corroborating_evidence=_find_last_error(context, workload),
            refuting_evidence=refutation,
        )


@define_workload_analyzer(Analyst.APPLICATION, priority=110)
def detect_fatal_log_errors(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    """Yield faults for fatal errors that `workload` logs, if it is failing or has restarted.

    A healthy workload is skipped, because it may log the same errors about its clients.
    """
    is_failing = context.is_failing(workload.component)
    if not (is_failing or workload.has_restarted):
        return
    impact = context.find_outage_evidence(workload) or context.build_readiness_evidence(workload)
    has_terminated = any(
        container.last_termination
        for pod in workload.pods
        for container in pod.containers
        if not container.is_init or context.is_crashing(container)
    )
    for error in context.get_active_errors(workload, *_APPLICATION_ERROR_SIGNALS)[-50:]:
        if is_failing and _MISSING_SETTING_PATTERN.search(error.line):
            evidence = error.build_evidence(
                f"{workload.component} lacks a setting that it needs: {truncate_message(error.line)}"
            )
            yield create_fault(
                workload.component, Signal.MISSING_OBJECT, STRONG_SCORE, evidence, impact_evidence=impact
            )
    for log_signal, signal, description in _FATAL_LOG_RULES:
        errors = [
            error
            for error in context.get_active_errors(workload, log_signal)
            if not LOGIN_REJECTED_PATTERN.search(error.line)
        ]
        errors = [
            error
            for error in errors
            if not SERVER_REJECTION_PATTERN.search(error.line) or log_signal is not Signal.AUTH_FAILURE
        ]
        if log_signal is Signal.READ_ONLY:
            errors = [error for error in errors if re.search(r"(?i)file ?system|erofs", error.line)]
        elif log_signal is Signal.DISK_FULL and workload.component not in context.resolver.servers:
            errors = [error for error in errors if not identify_error_product(error)]
        elif log_signal is Signal.DNS_FAILURE and any(error.endpoints for error in errors):
            continue  # An error with a host name is checked against the Services.
        errors = [error for error in errors if error.is_ongoing or log_signal is Signal.PORT_IN_USE]
        # The process that holds the port may also answer the probe, so the pod can appear ready.
        if errors and ((is_failing and has_terminated) or log_signal is Signal.PORT_IN_USE):
            evidence = errors[-1].build_evidence(
                f"{workload.component} {description}: {truncate_message(errors[-1].line)}"
            )
            is_certain = log_signal is Signal.PORT_IN_USE
            depth = CausalDepth.EXPLICIT if is_certain else CausalDepth.INFERRED
            yield create_fault(
                workload.component,
                signal,
                CERTAIN_SCORE if is_certain else STRONG_SCORE,
                evidence,
                depth=depth,
                impact_evidence=impact,
            )
            return


def _create_crash_fault(context: ClusterContext, workload: Workload, pod: Pod, container: Container) -> Fault:
    termination, is_crashing = container.last_termination, context.is_crashing(container)
    restart_text = format_count(container.restart_count, "restart")
    uptime_text = (
        f"container {container.name} of {pod} has run for "
        f"{context.cluster.compute_age(container.running_since):.0f} s since"
    )
    recovery_evidence = context.build_evidence(pod, "status.containerStatuses", uptime_text)
    impact = context.find_outage_evidence(workload)
    if termination.get("reason") == "OOMKilled":
        evidence = context.build_evidence(
            pod, "status.containerStatuses", f"{pod} was OOMKilled ({restart_text}); {describe_memory_limit(container)}"
        )
        is_stale = (
            not is_crashing
            and context.cluster.compute_age(parse_timestamp(termination.get("finishedAt"))) > ACTIVE_WINDOW_SECONDS
        )
        score = CERTAIN_SCORE if is_crashing or container.restart_count > 1 else LIKELY_SCORE
        refutation = recovery_evidence if is_stale else None
        return create_fault(
            workload.component,
            Signal.OOM_KILLED,
            score,
            evidence,
            impact_evidence=impact or evidence,
            refuting_evidence=refutation,
        )
    text = f"container {container.name} of {pod} exits with code {termination.get('exitCode')} ({restart_text})"
    evidence = context.build_evidence(
        pod,
        "status.containerStatuses",
        text + (f": {truncate_message(termination['message'])}" if termination.get("message") else ""),
    )
    return create_fault(
        workload.component,
        Signal.CRASHING,
        STRONG_SCORE if container.restart_count > 1 and not container.is_ready else LIKELY_SCORE,
        evidence,
        depth=CausalDepth.EFFECT,
        impact_evidence=impact or evidence,
        corroborating_evidence=_find_last_error(context, workload),
        refuting_evidence=find_startup_race(context, workload, container) if is_crashing else recovery_evidence,
    )


def _find_last_error(context: ClusterContext, workload: Workload) -> Measurement | None:
    errors = context.get_active_errors(workload, *_APPLICATION_ERROR_SIGNALS)
    return errors[-1].build_evidence() if errors else None

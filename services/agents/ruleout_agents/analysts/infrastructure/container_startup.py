"""Detect containers that the kubelet cannot start because an image or another prerequisite is missing."""

import re
from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.kubernetes.context import ClusterContext, truncate_message
from ruleout_agents.features.kubernetes.objects import get_field
from ruleout_agents.features.kubernetes.settings import get_required_references
from ruleout_agents.features.kubernetes.workload_analyzer import define_workload_analyzer
from ruleout_agents.features.kubernetes.workloads import Container, Pod, Workload, describe_memory_limit
from ruleout_agents.model.fault import CERTAIN_SCORE, LIKELY_SCORE, STRONG_SCORE, Fault, create_fault

_IMAGE_ERROR_REASONS = (
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "ImageInspectError",
)
_NOT_STARTED_REASONS = ("ContainerCreating", "PodInitializing", "CreateContainerConfigError", "CreateContainerError")
_PULL_FAILURE_RULES = (
    (
        r"no such host|name resolution|server misbehaving|lookup \S+ on",
        Signal.UNRESOLVED,
        "its registry does not resolve",
    ),
    (r"x509|certificate", Signal.INVALID_CERTIFICATE, "its registry's certificate is rejected"),
    (r": not found|NotFound|manifest unknown|name unknown", Signal.IMAGE_NOT_FOUND, "the registry has no such image"),
    # Docker Hub's official images are public, so a denied pull means that the name is wrong.
    (r"/library/", Signal.IMAGE_NOT_FOUND, "there is no such public image"),
    (
        r"(?i)unauthorized|forbidden|denied|authoriz|basic auth|toomanyrequests",
        Signal.IMAGE_REFUSED,
        "the registry refuses access",
    ),
)
_START_FAILURE_RULES = (
    (r"OOM-killed", Signal.OOM_KILLED),
    (
        r"(?i)(?:secrets?|configmaps?) \S+ not found|couldn't find key|non-existent (?:config|secret) key",
        Signal.MISSING_OBJECT,
    ),
    (r"(?i)runAsNonRoot|permission denied|operation not permitted", Signal.ACCESS_REFUSED),
    (r"(?i)no space left", Signal.OUT_OF_SPACE),
    (r"(?i)address already in use|port is already allocated", Signal.PORT_TAKEN),
    (r"Multi-Attach|AttachVolume|MountVolume(?!.*kube-api-access)(?!.*sync \w+ cache)", Signal.UNBOUND_CLAIM),
)


@define_workload_analyzer(Analyst.INFRASTRUCTURE, priority=50)
def detect_image_pull_failures(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    for pod in context.get_pods_on_healthy_nodes(workload):
        for container in (
            container for container in pod.containers if container.waiting_reason in _IMAGE_ERROR_REASONS
        ):
            image = str(container.spec.get("image"))
            pull_messages = [
                candidate
                for candidate in _collect_warning_messages(pod, container)
                if image in candidate and "Back-off pulling" not in candidate[:20]
            ]
            message = max(pull_messages, key=len, default="")
            error_text = message.replace(image, "")
            matches = (
                (signal, reason) for pattern, signal, reason in _PULL_FAILURE_RULES if re.search(pattern, error_text)
            )
            signal, reason = next(
                matches, (Signal.IMAGE_NOT_FOUND, truncate_message(message) or container.waiting_reason)
            )
            if not message and pod.get_events("FailedToRetrieveImagePullSecret"):
                signal, reason = (
                    Signal.IMAGE_REFUSED,
                    truncate_message(pod.get_events("FailedToRetrieveImagePullSecret")[-1].message),
                )
            elif signal is Signal.IMAGE_REFUSED:
                secrets = ", ".join(str(secret.get("name")) for secret in pod["spec.imagePullSecrets"])
                reason += f" with imagePullSecrets {secrets}" if secrets else ", and the pod has no imagePullSecrets"
            text = f"container {container.name} cannot pull {image}: {reason}"
            evidence = context.build_evidence(pod, "events", text, truncate_message(message) or None)
            corroboration = context.build_evidence(
                pod, "status.containerStatuses", f"{pod} is waiting with {container.waiting_reason}"
            )
            yield create_fault(
                workload.component,
                signal,
                CERTAIN_SCORE,
                evidence,
                impact_evidence=context.find_outage_evidence(workload),
                corroborating_evidence=corroboration,
            )
            return


@define_workload_analyzer(Analyst.INFRASTRUCTURE, priority=60)
def detect_start_failures(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    impact = context.find_outage_evidence(workload)
    for pod in context.get_pods_on_healthy_nodes(workload):
        stuck_containers = [
            container
            for container in pod.containers
            if container.waiting_reason in _NOT_STARTED_REASONS or container.last_termination.get("exitCode") == 128
        ]
        is_starting = pod["status.podIP"] and not any(
            container.waiting_reason.endswith("Error") or container.last_termination for container in stuck_containers
        )
        if pod.is_ready or not stuck_containers or is_starting:
            continue
        messages = [message for container in stuck_containers for message in _collect_warning_messages(pod, container)]
        corroboration = context.build_evidence(
            pod, "status.containerStatuses", f"{pod} has not started container {stuck_containers[0].name}"
        )
        for pattern, signal in _START_FAILURE_RULES:
            if message := next((candidate for candidate in reversed(messages) if re.search(pattern, candidate)), None):
                reason = (
                    describe_memory_limit(stuck_containers[0])
                    if signal is Signal.OOM_KILLED
                    else truncate_message(message)
                )
                oom_text = " for want of memory" if signal is Signal.OOM_KILLED else ""
                evidence = context.build_evidence(pod, "events", f"{pod} cannot start{oom_text}: {reason}", message)
                yield create_fault(
                    workload.component,
                    signal,
                    CERTAIN_SCORE,
                    evidence,
                    impact_evidence=impact,
                    corroborating_evidence=corroboration,
                )
                return
        missing_references = [
            reference
            for reference in sorted(get_required_references(pod["spec"]))
            if context.cluster.is_missing(reference[0], pod.namespace, reference[1])
        ]
        if (
            any(container.waiting_reason == "CreateContainerConfigError" for container in stuck_containers)
            or missing_references
        ):
            reference_text = " ".join(missing_references[0]) if missing_references else "a Secret, ConfigMap or key"
            evidence = context.build_evidence(pod, "spec", f"{pod} needs {reference_text}, which does not exist")
            score = STRONG_SCORE if missing_references and pod["status.podIP"] else LIKELY_SCORE
            yield create_fault(
                workload.component,
                Signal.MISSING_OBJECT,
                score,
                evidence,
                impact_evidence=impact,
                corroborating_evidence=corroboration,
            )
            return


def _collect_warning_messages(pod: Pod, container: Container) -> list[str]:
    status_messages = (get_field(container.status, "state.waiting.message"), container.last_termination.get("message"))
    return [*(event.message for event in pod.events if event.is_warning), *filter(None, status_messages)]

"""Detect data store faults from the server's settings and probes, when client logs show nothing."""

import re
from collections.abc import Iterator

import polars as pl

from ruleout.catalog.products import join_patterns
from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.analysts.database.rejections import REPLICA_PATTERN
from ruleout_agents.features.kubernetes.context import ACTIVE_WINDOW_SECONDS, ClusterContext, truncate_message
from ruleout_agents.features.kubernetes.settings import get_command_line, iter_mounted_config_maps
from ruleout_agents.features.kubernetes.workload_analyzer import define_workload_analyzer
from ruleout_agents.features.kubernetes.workloads import Workload
from ruleout_agents.features.logs.classification import classify_messages
from ruleout_agents.model.fault import POSSIBLE_SCORE, STRONG_SCORE, CausalDepth, Fault, create_fault

LOW_CONNECTION_LIMIT = 10
"""The default size of a single client's connection pool."""
_CONNECTION_LIMIT_SETTINGS = join_patterns(lambda product: product.settings.get("connection_limit"))
_CONNECTION_LIMIT_PATTERN = re.compile(rf"(?im)(?:^|--|-c )[ \t]*({_CONNECTION_LIMIT_SETTINGS})[ =]+(\d{{1,9}})\b")
_READ_ONLY_SETTINGS = join_patterns(lambda product: product.settings.get("read_only"))
_READ_ONLY_PATTERN = re.compile(rf"(?i)(?:{_READ_ONLY_SETTINGS})(?:=(?:1|on|true))?(?= |$)")
_PROBE_FAULT_SIGNALS = {Signal.CONNECTION_LIMIT: Signal.CONNECTIONS_REFUSED, Signal.DISK_FULL: Signal.OUT_OF_SPACE}


@define_workload_analyzer(Analyst.DATABASE, priority=120)
def detect_rejected_probes(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    """Yield faults for data store errors in probe output.

    A probe is often a regular client, and Events keep its output.
    """
    if workload.component not in context.resolver.servers:
        return
    for pod in (pod for pod in context.get_pods_on_healthy_nodes(workload) if not pod.is_ready):
        messages = [
            event.message
            for event in pod.get_events("Unhealthy")
            if context.cluster.compute_age(event.last_timestamp) < ACTIVE_WINDOW_SECONDS
        ]
        signals = classify_messages(pl.Series(messages)) if messages else ()
        for message, signal in zip(messages, signals, strict=True):
            if fault_signal := _PROBE_FAULT_SIGNALS.get(signal):
                evidence = context.build_evidence(
                    pod, "events", f"{pod} fails its own probe: {truncate_message(message)}", message
                )
                yield create_fault(
                    workload.component,
                    fault_signal,
                    STRONG_SCORE,
                    evidence,
                    impact_evidence=context.find_outage_evidence(workload),
                )


@define_workload_analyzer(Analyst.DATABASE, priority=130)
def detect_restrictive_settings(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    """Yield faults for a low connection limit or read-only mode on a new data store.

    A long-standing setting is assumed intentional, and one of several replicas is read-only until it is elected.
    """
    component = workload.component
    if component not in context.resolver.servers or not workload.active_pods or not context.is_new(workload):
        return
    command = " ".join(argument for container in workload.containers[:1] for argument in get_command_line(container))
    resource, prefix = workload.template_location
    path = f"{prefix}spec.containers[*].args"
    files = [
        (config, "data", str(text))
        for config in iter_mounted_config_maps(context.cluster, workload)
        for text in config["data"].values()
    ]
    limits = [
        (source, field_path, match)
        for source, field_path, text in ((resource, path, command), *files)
        for match in _CONNECTION_LIMIT_PATTERN.finditer(text)
    ]
    for source, field, limit in limits[:1]:
        if 0 < int(limit[2]) <= LOW_CONNECTION_LIMIT:
            evidence = context.build_evidence(source, field, f"{component} runs with {limit[1]} {limit[2]}")
            yield create_fault(
                component,
                Signal.CONNECTIONS_REFUSED,
                POSSIBLE_SCORE,
                evidence,
                depth=CausalDepth.INFERRED,
                impact_evidence=evidence,
            )
    if (
        workload.desired_replicas == 1
        and not REPLICA_PATTERN.search(component)
        and (setting := _READ_ONLY_PATTERN.search(command))
    ):
        evidence = context.build_evidence(
            resource, path, f"{component} runs with {setting[0]}, and has no other replica"
        )
        yield create_fault(
            component,
            Signal.WRITES_REFUSED,
            POSSIBLE_SCORE,
            evidence,
            depth=CausalDepth.INFERRED,
            impact_evidence=evidence,
        )

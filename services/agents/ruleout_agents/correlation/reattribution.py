"""Correct measurements whose meaning depends on the system model or on another domain."""

import math
from dataclasses import replace

from ruleout.model.signals import SYMPTOM_SIGNALS, Signal
from ruleout_agents.model.changes import is_single_restart
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import NOISE_THRESHOLD, Measurement

MAX_ROLLOUT_OFFSET_SECONDS = 120
"""A restart or a missed scrape this close to a change is part of its rollout."""
MAX_ROLLOUT_OUTAGE_SCORE = 0.7
"""The anomaly score of an outage exceeds this from its third sample."""


def resolve_measurement(findings: FindingsIndex, measurement: Measurement) -> Measurement:
    """Return `measurement`, or a corrected copy of it."""
    if measurement.signal is Signal.DISK_SATURATION:
        return _attribute_full_disk(findings, measurement)
    if measurement.signal is Signal.RESTARTS and measurement.quote and measurement.after:
        # The logs of all replicas are counted together.
        replica_count = max(1, len(findings.system.get_profile(measurement.component).replicas))
        measurement = replace(measurement, after=math.ceil(measurement.after / replica_count))
    if measurement.signal in (Signal.RESTARTS, Signal.AVAILABILITY) and _is_part_of_rollout(findings, measurement):
        return replace(measurement, anomaly_score=min(measurement.anomaly_score, NOISE_THRESHOLD))
    return measurement


def _is_part_of_rollout(findings: FindingsIndex, measurement: Measurement) -> bool:
    is_brief_outage = (
        measurement.signal is Signal.AVAILABILITY
        and not measurement.subject
        and measurement.anomaly_score < MAX_ROLLOUT_OUTAGE_SCORE
    )
    return (is_brief_outage or is_single_restart(measurement)) and _is_near_change(findings, measurement)


def is_misrouted(findings: FindingsIndex, failure: Measurement, callee: str) -> bool:
    """Return whether `failure` began with a change to the caller, while `callee` is healthy by its own data."""
    if not _is_near_change(findings, failure):
        return False
    symptoms = (item for signal in SYMPTOM_SIGNALS for item in findings.get_measurements(callee, signal))
    return bool(findings.get_measurements(callee, Signal.AVAILABILITY)) and not any(
        symptom.is_anomalous for symptom in symptoms
    )


def _is_near_change(findings: FindingsIndex, measurement: Measurement) -> bool:
    if measurement.onset is None:
        return False
    changes = findings.get_measurements(findings.resolve_alias(measurement.component), Signal.CHANGE)
    return any(abs((change.onset or 0) - measurement.onset) <= MAX_ROLLOUT_OFFSET_SECONDS for change in changes)


def _attribute_full_disk(findings: FindingsIndex, usage: Measurement) -> Measurement:
    """Return a host's full file system as a measurement of the only component that fails on it, if there is one."""
    hosted_components = findings.hosts.get(usage.component, set())
    if not usage.is_anomalous or usage.component == findings.alerting_service:
        return usage
    logged_failures = findings.get_strongest_per_component(Signal.DISK_FULL)
    writers = hosted_components.intersection(failure.component for failure in logged_failures if failure.is_anomalous)
    candidates = writers or hosted_components.intersection(findings.symptom_origins)
    origins = [name for name in candidates if candidates.isdisjoint(findings.graph.get_downstream(name))]
    return replace(usage, component=origins[0]) if len(origins) == 1 else usage

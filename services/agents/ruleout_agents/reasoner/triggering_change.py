"""Find the change that set a fault off."""

from ruleout.model.hypothesis import TriggeringChange
from ruleout.model.mechanisms import MechanismId
from ruleout.model.signals import Signal
from ruleout_agents.checks.causality import MIN_ONSET_TOLERANCE_SECONDS
from ruleout_agents.model.changes import RELEASE_KIND, RESTART_KIND, is_single_restart
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import Measurement

MAX_LEAD_SECONDS = 3600
"""A change that precedes the fault's onset by more than this is not reported as its trigger."""
MAX_RESTART_LEAD_SECONDS = 120
EXTERNAL_MECHANISMS = frozenset({MechanismId.TRAFFIC_SURGE, MechanismId.NODE_DOWN, MechanismId.CONTROL_PLANE_DOWN})
"""Mechanisms that a change to the component does not set off."""
RESTARTING_MECHANISMS = frozenset(
    {MechanismId.CRASH_LOOP, MechanismId.OOM_KILL, MechanismId.MEMORY_PRESSURE, MechanismId.DEPENDENCY_DOWN}
)
"""Mechanisms of which a restart is the effect."""


def find_triggering_change(
    findings: FindingsIndex, component: str, mechanism: MechanismId, measurement: Measurement
) -> Measurement | None:
    """Return the last change to `component` before the onset of `measurement`, else its restart, else None."""
    if mechanism is MechanismId.BAD_RELEASE:
        return measurement
    if mechanism in EXTERNAL_MECHANISMS:
        return None
    for rollout in findings.get_measurements(component, Signal.FAILED_ROLLOUT):
        if rollout.is_anomalous:
            return rollout
    onset = measurement.onset or findings.incident.alert_time
    if onset is None:
        return None

    def is_shortly_before(change: Measurement, max_lead_seconds: float) -> bool:
        tolerance = max(measurement.resolution, MIN_ONSET_TOLERANCE_SECONDS)
        return change.onset is not None and -tolerance <= onset - change.onset <= max_lead_seconds

    changes = findings.get_measurements(component, Signal.CHANGE)
    candidates = [change for change in changes if is_shortly_before(change, MAX_LEAD_SECONDS)]
    if not candidates and mechanism not in RESTARTING_MECHANISMS:
        restarts = filter(is_single_restart, findings.get_measurements(component, Signal.RESTARTS))
        candidates = [restart for restart in restarts if is_shortly_before(restart, MAX_RESTART_LEAD_SECONDS)]
    return max(candidates, key=lambda change: change.onset or 0, default=None)


def describe_change(change: Measurement) -> TriggeringChange:
    kinds_by_signal = {Signal.FAILED_ROLLOUT: RELEASE_KIND, Signal.RESTARTS: RESTART_KIND}
    kind = kinds_by_signal.get(change.signal, change.subject)
    return TriggeringChange(kind=kind, summary=change.summary, evidence=(change.to_evidence().id,))

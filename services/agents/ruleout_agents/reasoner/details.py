"""Select the facts that a hypothesis states beside the measurement that triggered it."""

from itertools import islice

from ruleout.model.hypothesis import Cause
from ruleout.model.mechanisms import MechanismId
from ruleout.model.signals import SATURATION_SIGNALS, Signal
from ruleout_agents.mechanisms.registry import MECHANISMS_BY_ID
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import Measurement

MAX_DETAIL_COUNT = 3


def select_details(findings: FindingsIndex, cause: Cause, trigger_measurement: Measurement) -> list[Measurement]:
    """Return the most specific anomaly of `cause` other than `trigger_measurement`, then the facts from logs."""
    anomalies = (item for item in _list_specific_measurements(findings, cause) if item.is_anomalous)
    details = [anomaly for anomaly in islice(anomalies, 1) if anomaly is not trigger_measurement]
    details += [
        detail
        for detail in findings.details
        if (findings.resolve_alias(detail.component), detail.mechanism) == cause.key
    ]
    return details[:MAX_DETAIL_COUNT]


def _list_specific_measurements(findings: FindingsIndex, cause: Cause) -> list[Measurement]:
    """Return the measurements that name the exception, the replica or the limit of `cause`, strongest first."""
    if cause.mechanism in (MechanismId.BAD_RELEASE, MechanismId.CODE_ERROR):
        return findings.get_measurements(cause.component, Signal.EXCEPTION)
    if cause.mechanism is MechanismId.DEPENDENCY_DOWN:
        return [check for check in findings.get_measurements(cause.component, Signal.AVAILABILITY) if check.peer]
    signals = SATURATION_SIGNALS.intersection(MECHANISMS_BY_ID[cause.mechanism].trigger_signals)
    return [usage for signal in signals for usage in findings.get_measurements(cause.component, signal)]

"""Compute the score terms of a candidate cause. Every term is in the range 0 to 1."""

import math
from collections.abc import Sequence

from ruleout.model.hypothesis import Outcome, ScoreTerm
from ruleout.model.signals import SYMPTOM_SIGNALS, Signal
from ruleout_agents.checks.attribution import compute_explained_fraction
from ruleout_agents.checks.latency import is_slowing_callees
from ruleout_agents.model.findings_index import CLEAR_SYMPTOM_SCORE, FindingsIndex, cache_per_index
from ruleout_agents.model.mechanism import CheckContext, CheckResult, FailureScope, Prediction, Trigger

NEUTRAL_VALUE = 0.5
"""The value of a term that the data cannot determine."""
MAX_COUNTED_CHECKS = 4
MAX_COUNTED_FAILURES = 2
MIN_SCATTERED_ORIGIN_COUNT = 3
ALERT_WEIGHT = 0.3
"""The alert counts as an unexplained symptom of this weight, so covering a few weak symptoms scores low."""
DOWNSTREAM_SIGNALS = (Signal.TRAFFIC, Signal.RETRIES)
MIN_IMPACT_FRACTION = 0.02

SIGNAL_GROUPS = (
    (Signal.CPU,),
    (Signal.MEMORY,),
    (Signal.DISK, Signal.CONNECTIONS, Signal.CONNECTION_LIMIT, Signal.LOCKS, Signal.QUEUE),
    (Signal.LATENCY, Signal.SELF_TIME, Signal.QUERY_LATENCY, Signal.NETWORK_DELAY),
    (Signal.ERRORS, Signal.SELF_ERRORS, Signal.RESTARTS, Signal.AVAILABILITY),
    (Signal.EXCEPTION, Signal.ERROR_LOG, Signal.PROCESS_CRASH, Signal.LOG_CHANGE),
    (Signal.PATH_CHANGE,),
    (Signal.OTHER,),
)
"""Groups of signals that describe a component's own state. Signals within a group are mostly redundant."""


def compute_score_terms(
    trigger: Trigger, context: CheckContext, check_results: Sequence[tuple[Prediction, CheckResult]]
) -> dict[ScoreTerm, float]:
    failure_scopes = [
        prediction.failure_scope for prediction, result in check_results if result.outcome is Outcome.REFUTED
    ]
    terms = {
        ScoreTerm.ANOMALY_SCORE: context.trigger_measurement.anomaly_score,
        ScoreTerm.RELATIVE_MAGNITUDE: _compute_relative_magnitude(context),
        ScoreTerm.SIGNAL_DIVERSITY: _compute_signal_diversity(context),
        ScoreTerm.CORROBORATED: min(
            1, sum(result.outcome is Outcome.HELD for _, result in check_results) / MAX_COUNTED_CHECKS
        ),
        ScoreTerm.COVERAGE: _compute_coverage(context),
        ScoreTerm.IMPACT: _compute_impact(context.findings, context.component),
        ScoreTerm.ALERT_CONFIRMED: _compute_alert_confirmation(context.findings),
        ScoreTerm.SIGNAL_LOCALITY: _compute_signal_locality(context),
        ScoreTerm.REFUTED: FailureScope.HYPOTHESIS in failure_scopes,
        ScoreTerm.COMPONENT_CHECKS_FAILED: min(1, failure_scopes.count(FailureScope.COMPONENT) / MAX_COUNTED_FAILURES),
        ScoreTerm.MECHANISM_CHECKS_FAILED: min(1, failure_scopes.count(FailureScope.MECHANISM) / MAX_COUNTED_FAILURES),
        ScoreTerm.BASE_RATE: trigger.base_rate.value,
    }
    return {term: round(float(value), 4) for term, value in terms.items()}


def add_failed_checks(terms: dict[ScoreTerm, float], failure_count: int) -> dict[ScoreTerm, float]:
    """Return `terms` updated for `failure_count` more failed checks that count against the component."""
    failure_term = min(1, terms.get(ScoreTerm.COMPONENT_CHECKS_FAILED, 0) + failure_count / MAX_COUNTED_FAILURES)
    return terms | {ScoreTerm.COMPONENT_CHECKS_FAILED: failure_term} if failure_count else terms


def _compute_relative_magnitude(context: CheckContext) -> float:
    """Return the trigger's magnitude relative to the largest of its signal on any component.

    It is scaled by the anomaly score, because the largest of several weak anomalies is still weak.
    """
    trigger_measurement = context.trigger_measurement
    max_magnitude = max(
        measurement.magnitude * measurement.anomaly_score
        for measurement in context.findings.get_strongest_per_component(trigger_measurement.signal)
    )
    score = trigger_measurement.anomaly_score
    return score * min(1, trigger_measurement.magnitude * score / max_magnitude) if max_magnitude > 0 else score


def _compute_signal_locality(context: CheckContext) -> float:
    score = context.trigger_measurement.anomaly_score
    measurements = context.findings.get_strongest_per_component(context.trigger_measurement.signal)
    total_score = math.fsum(measurement.anomaly_score for measurement in measurements if measurement.is_anomalous)
    return score**2 / max(score, total_score)


def _compute_signal_diversity(context: CheckContext) -> float:
    group_measurements = (
        context.findings.get_strongest(context.component, group)
        for group in SIGNAL_GROUPS
        if context.trigger_measurement.signal not in group
    )
    anomalies = (measurement for measurement in group_measurements if measurement and measurement.is_anomalous)
    return 1 - math.exp(-math.fsum(anomaly.anomaly_score for anomaly in anomalies))


def _compute_coverage(context: CheckContext) -> float:
    findings, component = context.findings, context.component
    weights = {name: symptom.anomaly_score**2 for name, symptom in findings.symptoms.items()}
    total_weight = math.fsum(weights.values())
    sources = {component, *findings.hosts.get(component, ())}
    if len(sources) == 1 and not findings.graph:
        explained_weight = NEUTRAL_VALUE * total_weight
    elif len(sources) == 1 and component not in findings.graph and not findings.is_serving_requests(component):
        # Possibly a node, which would explain symptoms that originate in several unrelated components.
        explained_weight = total_weight * (
            1 if len(findings.symptom_origins) >= MIN_SCATTERED_ORIGIN_COUNT else NEUTRAL_VALUE / 2
        )
    elif len(sources) == 1 and component not in findings.graph and component in findings.symptoms:
        explained_weight = max(NEUTRAL_VALUE * total_weight, weights[component])
    else:
        reachable = sources.union(*(findings.graph.get_upstream(source) for source in sources))
        if context.trigger_measurement.signal in DOWNSTREAM_SIGNALS or is_slowing_callees(findings, component):
            reachable.update(findings.graph.get_downstream(component))
        explained_weight = math.fsum(weight for name, weight in weights.items() if name in reachable)
    return explained_weight / (total_weight + ALERT_WEIGHT)


@cache_per_index
def _compute_alert_confirmation(findings: FindingsIndex) -> float:
    symptom = findings.alerting_resource_anomaly or findings.get_strongest(
        findings.alerting_service or "", SYMPTOM_SIGNALS
    )
    return NEUTRAL_VALUE if symptom is None else min(1, symptom.anomaly_score / CLEAR_SYMPTOM_SCORE)


@cache_per_index
def _compute_impact(findings: FindingsIndex, component: str) -> float:
    """Return the fraction of the alerting symptom that `component` explains, on a logarithmic scale.

    The result approaches `NEUTRAL_VALUE` as the symptom's anomaly score decreases.
    """
    symptoms = [
        symptom
        for signal in (Signal.LATENCY, Signal.ERRORS)
        for symptom in findings.get_measurements(findings.alerting_service or "", signal)
    ]
    comparisons = [
        (symptom, attribution[0])
        for symptom in symptoms
        if symptom.is_anomalous and (attribution := compute_explained_fraction(findings, component, symptom))
    ]
    if not comparisons:
        return NEUTRAL_VALUE
    max_score = max(symptom.anomaly_score for symptom, _ in comparisons)
    max_impact = max(
        min(1, symptom.anomaly_score / max_score * 1.5)
        * (1 - math.log(min(1, max(fraction, MIN_IMPACT_FRACTION))) / math.log(MIN_IMPACT_FRACTION))
        for symptom, fraction in comparisons
    )
    return NEUTRAL_VALUE + (max_impact - NEUTRAL_VALUE) * min(1, 2 * max_score)

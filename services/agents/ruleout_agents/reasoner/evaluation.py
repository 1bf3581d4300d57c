"""Orient and disprove stages: derive candidate causes from anomalies, and run the checks of each."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ruleout.model.evidence import Evidence
from ruleout.model.hypothesis import Candidate, Cause, Check, Hypothesis, Outcome, ScoreTerm
from ruleout.model.mechanisms import MechanismId
from ruleout.model.signals import Signal
from ruleout_agents.checks.faults import expect_no_explaining_fault
from ruleout_agents.mechanisms.registry import MECHANISMS_BY_ID, MECHANISMS_BY_SIGNAL
from ruleout_agents.model.findings_index import FindingsIndex, cache_per_index, get_anomaly_sort_key
from ruleout_agents.model.measurement import NOISE_THRESHOLD, Measurement, to_datetime
from ruleout_agents.model.mechanism import CheckContext, CheckResult, Prediction, Trigger, make_refuted, make_untested
from ruleout_agents.model.tracking_index import TrackingIndex
from ruleout_agents.reasoner.contributing_factors import find_contributing_factors
from ruleout_agents.reasoner.details import select_details
from ruleout_agents.reasoner.fault_scope import find_fault_scope
from ruleout_agents.reasoner.score_terms import compute_score_terms
from ruleout_agents.reasoner.triggering_change import describe_change, find_triggering_change

MAX_QUOTE_COUNT = 3
MIN_QUOTE_SCORE = 0.5

DEFAULT_MECHANISMS = (
    MechanismId.TRAFFIC_SURGE,
    MechanismId.BAD_RELEASE,
    MechanismId.CPU_SATURATION,
    MechanismId.CODE_ERROR,
)
"""Always evaluated on the alerting service. An outage of one of its callees is also a default candidate."""
COMMON_PREDICTIONS = (expect_no_explaining_fault(),)
"""Checked after the predictions of every trigger."""


@dataclass(frozen=True)
class CandidateEvaluation:
    """The check results and score terms of one mechanism on one component."""

    trigger: Trigger
    measurement: Measurement | None
    check_results: list[tuple[Prediction, CheckResult]]
    terms: dict[ScoreTerm, float]


def propose_candidates(findings: FindingsIndex, triggers: Iterable[tuple[str, Signal]]) -> tuple[Candidate, ...]:
    triggered_causes = {
        (component, MechanismId(mechanism.id))
        for component, signal in triggers
        for mechanism in MECHANISMS_BY_SIGNAL.get(signal, ())
    }
    return tuple(
        Candidate(
            component=component,
            mechanism=mechanism,
            terms=_evaluate_best_trigger(findings, component, mechanism).terms,
            is_default_candidate=(component, mechanism) not in triggered_causes,
        )
        for component, mechanism in sorted(triggered_causes | _get_default_causes(findings))
    )


def evaluate_cause(findings: FindingsIndex, cause: Cause) -> Hypothesis:
    component = cause.component
    evaluation = _evaluate_best_trigger(findings, component, cause.mechanism)
    trigger_measurement = (
        evaluation.measurement
        if evaluation.measurement and evaluation.measurement.anomaly_score >= NOISE_THRESHOLD
        else None
    )
    trigger_evidence, detail, scope = [], evaluation.check_results[0][1].text, {}
    if trigger_measurement:
        details = select_details(findings, cause, trigger_measurement)
        measurements = (*_select_trigger_measurements(findings, component, trigger_measurement), *details)
        trigger_evidence = [measurement.to_evidence() for measurement in measurements]
        detail = "; ".join(measurement.summary for measurement in (trigger_measurement, *details))
        scope = find_fault_scope(findings, component, trigger_measurement)
    check_evidence = [
        [measurement.to_evidence() for measurement in result.measurements] for _, result in evaluation.check_results
    ]
    chain = findings.graph.find_path(component, findings.alerting_service) if findings.alerting_service else ()
    factors = find_contributing_factors(findings, component, chain, evaluation.trigger) if trigger_measurement else []
    caveats = [
        measurement.caveat
        for measurement in (trigger_measurement, findings.get_strongest(component, (Signal.RESTARTS,)))
        if measurement
    ]
    change = trigger_measurement and find_triggering_change(findings, component, cause.mechanism, trigger_measurement)
    evidence = (
        *trigger_evidence,
        *([change.to_evidence()] if change else []),
        *(item for group in check_evidence for item in group),
        *(item for _, item in factors),
        *_build_chart_evidence(findings, evaluation, trigger_measurement),
    )
    return Hypothesis(
        component=component,
        mechanism=cause.mechanism,
        terms=evaluation.terms,
        is_default_candidate=trigger_measurement is None,
        claim=evaluation.trigger.claim.format(component=component),
        detail=detail,
        next_step=evaluation.trigger.next_step.format(component=component),
        onset=to_datetime(trigger_measurement.onset) if trigger_measurement else None,
        trigger_evidence=tuple(item.id for item in trigger_evidence),
        trigger=describe_change(change) if change else None,
        scope=scope,
        checks=tuple(
            Check(
                prediction=prediction.text.format(component=component),
                outcome=result.outcome,
                finding=result.text,
                decisive=prediction.is_decisive,
                evidence=tuple(item.id for item in group),
            )
            for (prediction, result), group in zip(evaluation.check_results, check_evidence, strict=True)
        ),
        chain=chain,
        contributing_factors=tuple(statement for statement, _ in factors),
        blind_spots=tuple(filter(None, (*caveats, *(result.blind_spot for _, result in evaluation.check_results)))),
        evidence=tuple({item.id: item for item in evidence}.values()),
    )


def is_unregistered_cause(hypothesis: Hypothesis) -> bool:
    """Return whether `hypothesis` has the mechanism `other` and no trigger.

    It then denotes a cause that no signal shows, so a normal unclassified metric does not refute it.
    """
    return hypothesis.mechanism is MechanismId.OTHER and hypothesis.is_default_candidate


def _select_trigger_measurements(
    findings: FindingsIndex, component: str, trigger_measurement: Measurement
) -> list[Measurement]:
    """Return `trigger_measurement` and the most anomalous log measurements of `component`."""
    measurements = (
        measurement
        for signal in findings.get_signals(component)
        for measurement in findings.get_measurements(component, signal)[:MAX_QUOTE_COUNT]
    )
    log_measurements = sorted(
        (
            measurement
            for measurement in measurements
            if measurement.quote
            and measurement.anomaly_score >= MIN_QUOTE_SCORE
            and measurement is not trigger_measurement
        ),
        key=get_anomaly_sort_key,
    )
    return [trigger_measurement, *log_measurements[:MAX_QUOTE_COUNT]]


def _build_chart_evidence(
    findings: FindingsIndex, evaluation: CandidateEvaluation, trigger_measurement: Measurement | None
) -> list[Evidence]:
    """Return charted evidence for the trigger, the first refuting measurement and the alerting symptom."""
    refuting_measurements = (
        measurement
        for _, result in evaluation.check_results
        if result.outcome is Outcome.REFUTED
        for measurement in result.measurements
    )
    chart_measurements = (
        trigger_measurement,
        next(refuting_measurements, None),
        findings.symptoms.get(findings.alerting_service or ""),
    )
    return [
        measurement.to_charted_evidence()
        for measurement in chart_measurements
        if measurement and measurement.series_reference
    ]


def _get_default_causes(findings: FindingsIndex) -> set[tuple[str, MechanismId]]:
    component = findings.alerting_service or next(
        iter(
            findings.symptoms
            or findings.components
            or sorted(findings.mentioned_components | findings.graph.components)
        ),
        None,
    )
    if component is None or not findings.has_data:
        return set()
    causes = {(component, mechanism) for mechanism in DEFAULT_MECHANISMS}
    if callees := findings.graph.get_callees(component):
        central_callee = max(
            callees,
            key=lambda callee: (len(findings.graph.get_callers(callee)), len(findings.graph.get_downstream(callee))),
        )
        causes.add((central_callee, MechanismId.DEPENDENCY_DOWN))
    return causes


@cache_per_index
def _evaluate_best_trigger(findings: FindingsIndex, component: str, mechanism: MechanismId) -> CandidateEvaluation:
    """Return the best evaluation among the triggers of `mechanism`. The cause survives if it does with any trigger."""
    triggers = [
        (trigger, findings.get_strongest(component, trigger.signal_ids))
        for trigger in MECHANISMS_BY_ID[mechanism].triggers
    ]
    evaluations = [
        _evaluate_trigger(trigger, CheckContext(findings, component, measurement))
        for trigger, measurement in triggers
        if measurement and measurement.anomaly_score >= NOISE_THRESHOLD
    ]
    if not evaluations and (unseen := _find_unseen_trigger(findings, MECHANISMS_BY_ID[mechanism].triggers)):
        return _evaluate_without_trigger(component, unseen, None)
    if not evaluations:
        return _evaluate_without_trigger(component, *next((pair for pair in triggers if pair[1]), triggers[0]))
    return max(
        evaluations,
        key=lambda evaluation: (
            -evaluation.terms[ScoreTerm.REFUTED],
            evaluation.terms[ScoreTerm.ANOMALY_SCORE] + evaluation.terms[ScoreTerm.BASE_RATE],
        ),
    )


def _evaluate_trigger(trigger: Trigger, context: CheckContext) -> CandidateEvaluation:
    predictions = (*trigger.predictions, *COMMON_PREDICTIONS)
    check_results = [(prediction, result) for prediction in predictions if (result := _run_check(prediction, context))]
    return CandidateEvaluation(
        trigger, context.trigger_measurement, check_results, compute_score_terms(trigger, context, check_results)
    )


def _find_unseen_trigger(findings: FindingsIndex, triggers: Iterable[Trigger]) -> Trigger | None:
    """Return one of `triggers` that could have fired if a failed analyst had reported, or None."""
    return next(
        (
            trigger
            for trigger in triggers
            if findings.missing_domains & {signal.domain for signal in trigger.signal_ids}
        ),
        None,
    )


def _run_check(prediction: Prediction, context: CheckContext) -> CheckResult | None:
    """Return the result of `prediction`. A refutation that read the signals of a failed analyst is untested."""
    result = prediction.check(context)
    if not (result and result.outcome is Outcome.REFUTED and context.findings.missing_domains):
        return result
    tracking_index = TrackingIndex(context.findings)
    prediction.check(replace(context, findings=tracking_index))
    if domains := tracking_index.read_missing_domains:
        return make_untested(f"the {' and '.join(sorted(domains))} findings are missing")
    return result


def _evaluate_without_trigger(component: str, trigger: Trigger, measurement: Measurement | None) -> CandidateEvaluation:
    """Evaluate a `trigger` that did not fire: refuted if its signal is normal, untested if unmeasured."""
    label = (measurement.signal if measurement else trigger.signal_ids[0]).label
    result = (
        make_refuted(measurement.summary, measurement)
        if measurement
        else make_untested(f"no data on {label} for {component}")
    )
    prediction = Prediction(f"{{component}} shows unusual {label}", lambda _: result)
    return CandidateEvaluation(
        trigger, measurement, [(prediction, result)], {ScoreTerm.REFUTED: float(result.outcome is Outcome.REFUTED)}
    )

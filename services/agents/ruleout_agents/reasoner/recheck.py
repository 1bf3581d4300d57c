"""Re-query the series that triggered a hypothesis."""

import polars as pl

from ruleout.model.evidence import Evidence
from ruleout.model.hypothesis import Check, Hypothesis, Outcome
from ruleout.model.incident import DataKind
from ruleout.model.signals import Signal
from ruleout_agents.features.query_client import InvestigationQueryClient
from ruleout_agents.model.findings_index import FindingsIndex, get_anomaly_sort_key
from ruleout_agents.model.measurement import Measurement, format_number

RECENT_SAMPLE_COUNT = 3
MIN_REMAINING_FRACTION = 0.25
"""The anomaly is ongoing if the series retains this fraction of its delta."""


async def recheck_series(
    client: InvestigationQueryClient, findings: FindingsIndex, hypothesis: Hypothesis
) -> tuple[Check, list[Evidence]] | None:
    """Check whether the triggering anomaly is ongoing. Return None if its series cannot be re-queried.

    An anomaly that has ended refutes the prediction only if the symptom continues.
    """
    trigger_measurement = _find_trigger_measurement(findings, hypothesis)
    if trigger_measurement is None:
        return None
    prediction = f"A fresh query shows the change in {trigger_measurement.subject} for as long as the symptoms last"
    latest = await _query_latest_level(client, trigger_measurement)
    if isinstance(latest, str):
        return Check(prediction=prediction, outcome=Outcome.UNTESTED, finding=latest, decisive=False), []
    is_ongoing, evidence = latest[0], [latest[1]]
    outcome = Outcome.HELD if is_ongoing else Outcome.INCONCLUSIVE
    if not is_ongoing and (symptom := _find_raw_symptom(findings)) and symptom is not trigger_measurement:
        latest_symptom = await _query_latest_level(client, symptom)
        if not isinstance(latest_symptom, str) and latest_symptom[0]:
            outcome, evidence = Outcome.REFUTED, [*evidence, latest_symptom[1]]
    finding, evidence_ids = ", but ".join(item.summary for item in evidence), tuple(item.id for item in evidence)
    return Check(
        prediction=prediction, outcome=outcome, finding=finding, decisive=False, evidence=evidence_ids
    ), evidence


async def _query_latest_level(
    client: InvestigationQueryClient, measurement: Measurement
) -> tuple[bool, Evidence] | str:
    """Return whether the latest samples still show `measurement`, with evidence; or an error message."""
    metrics = [measurement.metric_name or measurement.subject]
    result = await client.fetch_data(DataKind.METRICS, components=[measurement.component], metrics=metrics, fresh=True)
    samples = result.table.filter(
        metric=measurement.subject, **({"instance": measurement.instance} if measurement.instance else {})
    )
    if samples.is_empty() or not result.citations:
        return result.problems[0] if result.problems else "the series is gone"
    extreme_value = pl.col("value").max() if measurement.delta > 0 else pl.col("value").min()
    recent_samples = samples.group_by("time").agg(extreme_value).sort("time").tail(RECENT_SAMPLE_COUNT)
    level, start, end = recent_samples.select(
        pl.col("value").median(), a=pl.col("time").min(), b=pl.col("time").max()
    ).row(0)
    is_ongoing = (level - (measurement.before or 0.0)) / measurement.delta >= MIN_REMAINING_FRACTION
    summary = (
        f"{measurement.component}: {measurement.subject} is {'still' if is_ongoing else 'back at'} "
        f"{format_number(level)} at {end:%H:%M:%S}"
    )
    return is_ongoing, result.citations[0].create_evidence(summary, start=start, end=end, values={"latest": level})


def _find_trigger_measurement(findings: FindingsIndex, hypothesis: Hypothesis) -> Measurement | None:
    component = hypothesis.component
    levels = filter(
        _is_raw_metric, (findings.get_measurements(component, signal)[0] for signal in findings.get_signals(component))
    )
    return next(
        (measurement for measurement in levels if measurement.to_evidence().id in hypothesis.trigger_evidence[:1]), None
    )


def _find_raw_symptom(findings: FindingsIndex) -> Measurement | None:
    symptoms = (
        measurement
        for signal in (Signal.LATENCY, Signal.ERRORS)
        for measurement in findings.get_measurements(findings.alerting_service or "", signal)
    )
    return min(
        (measurement for measurement in symptoms if measurement.is_anomalous and _is_raw_metric(measurement)),
        key=get_anomaly_sort_key,
        default=None,
    )


def _is_raw_metric(measurement: Measurement) -> bool:
    """Return whether `measurement` is an untransformed source metric, which can be re-queried."""
    return bool(
        measurement.citation
        and measurement.custom_summary is None
        and not measurement.unit
        and measurement.delta
        and measurement.metric_name
    )

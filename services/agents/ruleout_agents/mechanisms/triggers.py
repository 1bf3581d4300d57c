"""Predictions and trigger factories that several mechanisms share."""

from ruleout.model.signals import Signal
from ruleout_agents.checks.callers import expect_no_dominant_sibling
from ruleout_agents.checks.causality import (
    expect_caller_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
    expect_recent_onset,
)
from ruleout_agents.checks.faults import (
    expect_active_fault,
    expect_corroborating_evidence,
    expect_impact,
    expect_impact_on_alerting_service,
    expect_no_deeper_fault,
    expect_rejected_client,
)
from ruleout_agents.checks.latency import expect_all_callers_slowed, expect_no_blocking_callee
from ruleout_agents.checks.origin import expect_no_callee_anomaly
from ruleout_agents.checks.signals import RESOURCE_SIGNALS, expect_not_caused_by, expect_not_caused_by_traffic
from ruleout_agents.checks.transit import expect_delay_on_all_edges
from ruleout_agents.checks.visibility import expect_direct_evidence, expect_known_callees
from ruleout_agents.model.mechanism import BaseRate, Prediction, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import SignalDefinition

REJECTION_PREDICTIONS = (
    expect_onset_before_symptoms(),
    expect_path_to_alerting_service(),
    expect_rejected_client(),
    make_non_decisive(expect_caller_impact()),
)
"""For a log line in which a client reports that it was rejected."""
NETWORK_LATENCY_PREDICTIONS = (
    expect_onset_before_symptoms(),
    expect_path_to_alerting_service(),
    expect_no_blocking_callee(),
    expect_delay_on_all_edges(),
    expect_all_callers_slowed(),
    expect_no_dominant_sibling(),
    expect_recent_onset(),
    make_non_decisive(expect_not_caused_by_traffic()),
    expect_not_caused_by(Signal.SELF_TIME, Signal.CHANGE, Signal.LOCKS, *RESOURCE_SIGNALS),
    expect_direct_evidence(Signal.NETWORK_DELAY, Signal.PACKET_LOSS, description="time lost in transit to {component}"),
    expect_known_callees(Signal.NETWORK_DELAY, Signal.PACKET_LOSS),
)
NO_FULL_STORE_PREDICTION = expect_no_callee_anomaly(Signal.MEMORY_SATURATION, description="is at its memory limit")
"""A client logs the out-of-memory error of a data store like one of its own."""
_FAULT_PREDICTIONS = (
    expect_active_fault(),
    expect_no_deeper_fault(),
    expect_impact_on_alerting_service(),
    make_non_decisive(expect_impact()),
    make_non_decisive(expect_corroborating_evidence()),
)


def define_fault_trigger(
    signal: SignalDefinition,
    claim: str,
    next_step: str,
    *extra_predictions: Prediction,
    base_rate: BaseRate = BaseRate.NEARLY_ALWAYS,
) -> Trigger:
    """Return a trigger for a `Fault` with `signal`, with the shared predictions and `extra_predictions`."""
    return Trigger(
        signals=(signal,),
        claim=claim,
        predictions=(*_FAULT_PREDICTIONS, *extra_predictions),
        base_rate=base_rate,
        next_step=next_step,
    )


def define_saturation_trigger(
    signal: SignalDefinition, claim: str, next_step: str, *extra_predictions: Prediction
) -> Trigger:
    """Return a trigger for usage that reached its limit, with the shared predictions and `extra_predictions`."""
    predictions = (
        expect_onset_before_symptoms(),
        expect_path_to_alerting_service(),
        make_non_decisive(expect_caller_impact()),
        *extra_predictions,
    )
    return Trigger((signal,), claim, predictions, BaseRate.NEARLY_ALWAYS, next_step)

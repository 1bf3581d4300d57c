"""A component's network interface drops packets."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import Signal
from ruleout_agents.checks.causality import (
    expect_caller_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
)
from ruleout_agents.checks.signals import expect_anomaly, expect_not_caused_by_traffic
from ruleout_agents.checks.transit import expect_uniform_latency
from ruleout_agents.mechanisms.next_steps import CORDON_NODE, PODS_COMMAND
from ruleout_agents.mechanisms.patterns import FAILURE_PATTERN, NETWORK_PATTERN
from ruleout_agents.mechanisms.signals import LATENCY, NETWORK_DELAY
from ruleout_agents.mechanisms.triggers import NETWORK_LATENCY_PREDICTIONS
from ruleout_agents.model.mechanism import BaseRate, Mechanism, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import MetricPattern, SignalDefinition

PACKET_LOSS = SignalDefinition(
    "packet_loss",
    Analyst.NETWORK,
    metric_patterns=(
        MetricPattern(r"\b(retrans\w*|retans|packet loss)\b", priority=210),
        MetricPattern(rf"{FAILURE_PATTERN}|\b(drop\w*|loss|lost)\b", priority=200, context_regex=NETWORK_PATTERN),
    ),
)

_NEXT_STEP = "Check drops and retransmissions on the interface of {component}."

MECHANISM = Mechanism(
    id="packet_loss",
    category=Category.INFRASTRUCTURE,
    triggers=(
        Trigger(
            signals=(PACKET_LOSS,),
            claim="{component} is losing packets",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_not_caused_by_traffic(),
                make_non_decisive(expect_caller_impact()),
            ),
            base_rate=BaseRate.OFTEN,
            next_step=_NEXT_STEP,
        ),
        Trigger(
            signals=(NETWORK_DELAY, LATENCY),
            claim="{component} is losing packets",
            predictions=(
                *NETWORK_LATENCY_PREDICTIONS,
                expect_uniform_latency(False),
                expect_anomaly(Signal.PACKET_LOSS),
            ),
            base_rate=BaseRate.SELDOM,
            next_step=_NEXT_STEP,
        ),
    ),
    data_kind=DataKind.METRICS,
    diagnostic_command=PODS_COMMAND,
    remediations=(CORDON_NODE,),
    runbook_keywords=("retransmit", "dropped packets"),
)

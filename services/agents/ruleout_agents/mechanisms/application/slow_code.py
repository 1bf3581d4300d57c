"""A component spends more time in its own code."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import Signal
from ruleout_agents.checks.callers import expect_no_dominant_sibling
from ruleout_agents.checks.causality import (
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
    expect_recent_onset,
)
from ruleout_agents.checks.latency import expect_all_callers_slowed, expect_no_blocking_callee
from ruleout_agents.checks.signals import (
    RESOURCE_SIGNALS,
    expect_anomaly,
    expect_cpu_increase,
    expect_not_caused_by,
    expect_not_caused_by_traffic,
)
from ruleout_agents.checks.visibility import expect_direct_evidence, expect_known_callees
from ruleout_agents.mechanisms.next_steps import ADD_REPLICAS, HISTORY_COMMAND, ROLL_BACK
from ruleout_agents.mechanisms.signals import LATENCY
from ruleout_agents.model.mechanism import BaseRate, Mechanism, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import SignalDefinition

SELF_TIME = SignalDefinition("own_time", Analyst.APPLICATION)

MECHANISM = Mechanism(
    id="slow_code",
    category=Category.APPLICATION,
    triggers=(
        Trigger(
            signals=(SELF_TIME, LATENCY),
            claim="{component} is slow in its own code",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_no_blocking_callee(),
                expect_anomaly(Signal.SELF_TIME),
                expect_all_callers_slowed(),
                expect_no_dominant_sibling(),
                expect_recent_onset(),
                make_non_decisive(expect_not_caused_by_traffic()),
                expect_not_caused_by(Signal.CHANGE, Signal.QUERY_LATENCY, Signal.LOCKS, *RESOURCE_SIGNALS),
                expect_cpu_increase(),
                expect_direct_evidence(Signal.SELF_TIME, Signal.CPU, description="time spent inside {component}"),
                expect_known_callees(Signal.SELF_TIME, Signal.CPU),
            ),
            base_rate=BaseRate.SOMETIMES,
            next_step="Open a slow trace or a profile of {component} to see where it waits.",
        ),
    ),
    data_kind=DataKind.SPANS,
    diagnostic_command=HISTORY_COMMAND,
    remediations=(ROLL_BACK, ADD_REPLICAS),
    runbook_keywords=("slow", "latency"),
)

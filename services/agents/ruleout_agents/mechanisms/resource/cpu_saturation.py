"""A component needs more CPU time than it gets."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import Signal
from ruleout_agents.checks.causality import (
    expect_caller_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
)
from ruleout_agents.checks.signals import expect_not_caused_by, expect_not_caused_by_traffic
from ruleout_agents.mechanisms.next_steps import ADD_REPLICAS, USAGE_COMMAND, define_limit_increase
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import MetricPattern, SignalDefinition

CPU = SignalDefinition(
    "cpu",
    Analyst.INFRASTRUCTURE,
    label="CPU",
    metric_patterns=(
        MetricPattern(r"\b(cpu\w*|cfs|processor|millicores?|load (1|5|15|avg|average)|loadavg)\b", priority=250),
    ),
)
LOW_CPU_LIMIT = SignalDefinition("low_cpu_limit", Analyst.APPLICATION)

MECHANISM = Mechanism(
    id="cpu_saturation",
    category=Category.RESOURCE,
    triggers=(
        Trigger(
            signals=(CPU,),
            claim="{component} is starved of CPU",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_not_caused_by_traffic(),
                make_non_decisive(expect_caller_impact()),
                expect_not_caused_by(Signal.MEMORY, Signal.DISK, Signal.CONNECTIONS, Signal.RESTARTS),
                expect_not_caused_by(Signal.PATH_CHANGE, Signal.SELF_ERRORS, Signal.EXCEPTION, when_slow=False),
            ),
            base_rate=BaseRate.OFTEN,
            next_step="Profile {component} to see what burns CPU, and compare its usage with its limit.",
        ),
        define_fault_trigger(
            LOW_CPU_LIMIT,
            "The CPU limit of {component} is too low for it",
            "Give {component} its earlier CPU limit back.",
        ),
    ),
    data_kind=DataKind.METRICS,
    diagnostic_command=USAGE_COMMAND,
    remediations=(ADD_REPLICAS, define_limit_increase("CPU")),
    runbook_keywords=("cpu", "throttling"),
)

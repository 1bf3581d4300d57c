"""A component's memory usage approaches or reaches its limit."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import Signal
from ruleout_agents.checks.causality import (
    expect_caller_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
)
from ruleout_agents.checks.latency import expect_no_blocking_callee
from ruleout_agents.checks.limits import expect_usage_near_limit
from ruleout_agents.checks.restarts import expect_process_killed
from ruleout_agents.checks.signals import (
    expect_disproportionate_growth,
    expect_not_caused_by,
    expect_not_caused_by_traffic,
)
from ruleout_agents.mechanisms.next_steps import RESTART, USAGE_COMMAND, define_limit_increase
from ruleout_agents.mechanisms.signals import ALLOCATION_FAILURE
from ruleout_agents.mechanisms.triggers import NO_FULL_STORE_PREDICTION, define_fault_trigger, define_saturation_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import MetricPattern, SignalDefinition

MEMORY = SignalDefinition(
    "memory",
    Analyst.INFRASTRUCTURE,
    metric_patterns=(MetricPattern(r"\b(mem|memory|heap|rss|swap|gc|working set|evicted|evictions)\b", priority=240),),
)
MEMORY_SATURATION = SignalDefinition("memory_saturation", Analyst.INFRASTRUCTURE)
OUT_OF_MEMORY = SignalDefinition("out_of_memory", Analyst.INFRASTRUCTURE)

MECHANISM = Mechanism(
    id="memory_pressure",
    category=Category.RESOURCE,
    triggers=(
        Trigger(
            signals=(MEMORY,),
            claim="{component} is running out of memory",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_not_caused_by_traffic(),
                make_non_decisive(expect_caller_impact()),
                make_non_decisive(expect_no_blocking_callee()),
                expect_usage_near_limit(),
                expect_disproportionate_growth(),
                expect_not_caused_by(Signal.DISK, Signal.CONNECTIONS, Signal.ALLOCATION_FAILURE),
            ),
            base_rate=BaseRate.SOMETIMES,
            next_step="Take a heap profile of {component}, and compare its usage with its limit.",
        ),
        Trigger(
            signals=(ALLOCATION_FAILURE,),
            claim="{component} is out of memory, and its allocations fail",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_process_killed(False),
                NO_FULL_STORE_PREDICTION,
                make_non_decisive(expect_caller_impact()),
            ),
            base_rate=BaseRate.NEARLY_ALWAYS,
            next_step="Compare the memory that {component} holds with its limit, and find what grew.",
        ),
        define_saturation_trigger(
            MEMORY_SATURATION,
            "{component} is at its memory limit",
            "Find what grew in the memory of {component}, and whether its limit was lowered.",
        ),
        define_fault_trigger(
            OUT_OF_MEMORY,
            "{component} is out of memory",
            "Compare the memory that {component} holds with its limit, and find what grew.",
        ),
    ),
    data_kind=DataKind.METRICS,
    diagnostic_command=USAGE_COMMAND,
    remediations=(RESTART, define_limit_increase("memory")),
    runbook_keywords=("memory", "heap", "garbage collection"),
)

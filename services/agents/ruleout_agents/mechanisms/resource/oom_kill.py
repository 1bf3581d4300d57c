"""A process is killed, or an allocation fails, because memory is exhausted."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.checks.causality import (
    expect_caller_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
)
from ruleout_agents.checks.restarts import expect_process_killed
from ruleout_agents.mechanisms.next_steps import DESCRIBE_COMMAND, ROLL_BACK, define_limit_increase
from ruleout_agents.mechanisms.signals import ALLOCATION_FAILURE
from ruleout_agents.mechanisms.triggers import NO_FULL_STORE_PREDICTION, define_fault_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import SignalDefinition

OOM_KILLED = SignalDefinition("oom_killed", Analyst.INFRASTRUCTURE)

MECHANISM = Mechanism(
    id="oom_kill",
    category=Category.RESOURCE,
    triggers=(
        Trigger(
            signals=(ALLOCATION_FAILURE,),
            claim="{component} ran out of memory and was killed",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_process_killed(),
                NO_FULL_STORE_PREDICTION,
                make_non_decisive(expect_caller_impact()),
            ),
            base_rate=BaseRate.NEARLY_ALWAYS,
            next_step="Compare the memory limit of {component} with its usage just before it died.",
        ),
        define_fault_trigger(
            OOM_KILLED,
            "{component} is killed for want of memory",
            "Raise the memory limit of {component}, or find what made it need more.",
        ),
    ),
    data_kind=DataKind.LOGS,
    diagnostic_command=DESCRIBE_COMMAND,
    remediations=(define_limit_increase("memory"), ROLL_BACK),
    runbook_keywords=("oom", "out of memory", "memory limit"),
)

"""Transactions wait for locks or deadlock."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.checks.causality import (
    expect_caller_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
)
from ruleout_agents.checks.signals import expect_not_caused_by_traffic
from ruleout_agents.mechanisms.next_steps import LOGS_COMMAND
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, RemediationTemplate, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import LogPattern, MetricPattern, SignalDefinition

LOCKS = SignalDefinition(
    "locks",
    Analyst.DATABASE,
    metric_patterns=(MetricPattern(r"\b(locks?|deadlocks?)\b", priority=260),),
    log_patterns=(
        LogPattern(
            r"deadlock (?:detected|found|victim)|was deadlocked"
            r"|(?:could not|unable to|failed to) (?:obtain|acquire) (?:\S+ )?lock"
            r"|cannotacquirelock|lockacquisitionexception",
            priority=150,
        ),
    ),
)
LOCKS_HELD = SignalDefinition("locks_held", Analyst.APPLICATION)

MECHANISM = Mechanism(
    id="lock_contention",
    category=Category.DEPENDENCY,
    triggers=(
        Trigger(
            signals=(LOCKS,),
            claim="{component} is waiting on locks",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_not_caused_by_traffic(),
                make_non_decisive(expect_caller_impact()),
            ),
            base_rate=BaseRate.OFTEN,
            next_step="Find the oldest transaction that holds a lock on {component}.",
        ),
        define_fault_trigger(
            LOCKS_HELD,
            "Locks on {component} hold up its clients",
            "Find the oldest transaction that holds a lock on {component}.",
        ),
    ),
    data_kind=DataKind.METRICS,
    diagnostic_command=LOGS_COMMAND,
    remediations=(
        RemediationTemplate(
            "End the transaction that blocks {component}.", Risk.HIGH, "None: its work must be done again."
        ),
    ),
    runbook_keywords=("lock", "deadlock"),
)

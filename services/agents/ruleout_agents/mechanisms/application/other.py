"""A failure that no other mechanism covers."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import Signal
from ruleout_agents.checks.causality import (
    expect_caller_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
)
from ruleout_agents.checks.origin import expect_healthy_callees, expect_no_matching_callee_anomaly
from ruleout_agents.checks.signals import RESOURCE_SIGNALS, expect_not_caused_by
from ruleout_agents.mechanisms.next_steps import LOGS_COMMAND
from ruleout_agents.mechanisms.patterns import OUTGOING_PATTERN
from ruleout_agents.model.mechanism import BaseRate, Mechanism, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import MetricPattern, SignalDefinition

OTHER = SignalDefinition(
    "other",
    Analyst.APPLICATION,
    label="unclassified metrics",
    metric_patterns=(
        MetricPattern(
            r"\b(in ?flight|in progress|active requests|goroutines|threads? count|gc collections)\b", priority=300
        ),
        MetricPattern(
            r"\b(page faults?|pgfault|memory failures)\b|\bmemory (cache|mapped file)( bytes)?$", priority=290
        ),
        MetricPattern(OUTGOING_PATTERN, priority=30),
    ),
)
LOG_CHANGE = SignalDefinition("log_change", Analyst.APPLICATION)

MECHANISM = Mechanism(
    id="other",
    category=Category.APPLICATION,
    triggers=(
        Trigger(
            signals=(OTHER, LOG_CHANGE),
            claim="Something changed inside {component}",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_healthy_callees(),
                expect_no_matching_callee_anomaly(),
                make_non_decisive(expect_caller_impact()),
                expect_not_caused_by(
                    Signal.TRAFFIC, Signal.TRAFFIC_DROP, Signal.LATENCY, Signal.ERRORS, *RESOURCE_SIGNALS
                ),
            ),
            base_rate=BaseRate.SELDOM,
            next_step="Ask the owners of {component} what that signal means.",
        ),
    ),
    data_kind=DataKind.LOGS,
    diagnostic_command=LOGS_COMMAND,
)

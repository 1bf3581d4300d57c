"""A dependency is unavailable to its callers."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import SATURATION_SIGNALS, Signal
from ruleout_agents.checks.callers import expect_not_serving
from ruleout_agents.checks.causality import (
    expect_caller_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
)
from ruleout_agents.checks.monitoring import expect_not_only_monitoring, expect_stopped_process
from ruleout_agents.checks.origin import expect_healthy_callees, expect_no_callee_anomaly
from ruleout_agents.checks.restarts import expect_recovery_after_restart, expect_repeated_restarts
from ruleout_agents.checks.signals import expect_no_traffic_surge, expect_not_caused_by
from ruleout_agents.mechanisms.next_steps import PODS_COMMAND, RESTART
from ruleout_agents.mechanisms.signals import RESTARTS
from ruleout_agents.model.mechanism import BaseRate, Mechanism, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import MetricPattern, SignalDefinition

AVAILABILITY = SignalDefinition(
    "availability",
    Analyst.INFRASTRUCTURE,
    metric_patterns=(
        MetricPattern(
            r"\b(up|ready|healthy|alive|unhealthy|replicas (un)?available|(un)?available replicas)\b", priority=60
        ),
    ),
)
CALLS_FAILING = SignalDefinition("unanswered", Analyst.DEPENDENCIES, label="failed calls to it")

_OUTAGE_CAUSE_SIGNALS = (
    Signal.RESTARTS,
    Signal.PROCESS_CRASH,
    Signal.ALLOCATION_FAILURE,
    Signal.CHANGE,
    Signal.CPU,
    Signal.CONNECTION_SATURATION,
    Signal.DISK_SATURATION,
    Signal.DISK_FULL,
    Signal.CERTIFICATE_EXPIRY,
)
_STALL_SIGNALS = (Signal.AVAILABILITY, Signal.LOCKS, Signal.QUERY_LATENCY, *sorted(SATURATION_SIGNALS))
"""On a callee, these can make its caller fail its health checks and scrapes."""

MECHANISM = Mechanism(
    id="dependency_down",
    category=Category.DEPENDENCY,
    triggers=(
        Trigger(
            signals=(AVAILABILITY,),
            claim="{component} is down",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_not_only_monitoring(),
                expect_stopped_process(),
                expect_no_traffic_surge(),
                make_non_decisive(expect_no_callee_anomaly(*_STALL_SIGNALS, description="is down or blocked")),
                make_non_decisive(expect_caller_impact()),
                expect_not_caused_by(*_OUTAGE_CAUSE_SIGNALS),
            ),
            base_rate=BaseRate.OFTEN,
            next_step="Check that {component} is running and accepts connections.",
        ),
        Trigger(
            signals=(CALLS_FAILING,),
            claim="{component} is not answering its callers",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_not_serving(),
                expect_healthy_callees(),
                expect_not_caused_by(*_OUTAGE_CAUSE_SIGNALS),
            ),
            base_rate=BaseRate.SOMETIMES,
            next_step="Call {component} directly from one of its callers, "
            "and look at its own status page or dashboard.",
        ),
        Trigger(
            signals=(RESTARTS,),
            claim="{component} was down while it restarted",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_repeated_restarts(False),
                expect_recovery_after_restart(),
                make_non_decisive(expect_caller_impact()),
                expect_not_caused_by(Signal.ALLOCATION_FAILURE, Signal.CHANGE, Signal.MEMORY),
            ),
            base_rate=BaseRate.OFTEN,
            next_step="Find who or what restarted {component}, and read its last lines before that.",
        ),
    ),
    data_kind=DataKind.LOGS,
    diagnostic_command=PODS_COMMAND,
    remediations=(RESTART,),
    runbook_keywords=("unavailable", "unreachable", "outage", "failover"),
)

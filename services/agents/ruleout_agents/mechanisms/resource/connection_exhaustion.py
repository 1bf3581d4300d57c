"""A connection pool, connection limit or file descriptor limit is exhausted."""

from dataclasses import replace

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import Signal
from ruleout_agents.checks.causality import (
    expect_caller_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
)
from ruleout_agents.checks.limits import expect_usage_near_limit
from ruleout_agents.checks.origin import expect_healthy_callees, expect_no_callee_anomaly
from ruleout_agents.checks.signals import (
    expect_disproportionate_growth,
    expect_no_traffic_surge,
    expect_not_caused_by,
    expect_not_caused_by_traffic,
)
from ruleout_agents.mechanisms.next_steps import LOGS_COMMAND
from ruleout_agents.mechanisms.patterns import FAILURE_PATTERN, POOL_PATTERN
from ruleout_agents.mechanisms.triggers import define_fault_trigger, define_saturation_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, RemediationTemplate, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import LogPattern, MetricPattern, SignalDefinition

CONNECTIONS = SignalDefinition(
    "connections",
    Analyst.DATABASE,
    metric_patterns=(
        MetricPattern(r"\b(conn|conns|connections?|connected|conntrack|sockets?|pool|fds|backends)\b", priority=140),
        MetricPattern(r"\b(file descriptors?|open files|stat activity count)\b", priority=130),
    ),
)
CONNECTION_LIMIT = SignalDefinition(
    "connection_limit",
    Analyst.DATABASE,
    metric_patterns=(
        MetricPattern(rf"{FAILURE_PATTERN}|\b(pending|wait\w*|exhausted)\b", priority=150, context_regex=POOL_PATTERN),
    ),
    log_patterns=(
        LogPattern(
            r"too many (?:open (?:connections|clients|files)|files)|\bemfile\b"
            r"|pool (?:is |was |has been )?exhausted|queuepool limit"
            r"|(?:obtaining|acquiring|acquire|waiting for|checking out) (?:an? )?(?:idle |free )?connection from"
            r"|connection pool timeout|could not get a resource from the pool|nf_conntrack: table full"
            r"|no file descriptors available|worker_connections are not enough"
            r"|reset reason: overflow|max pool size was reached|reached maxrequestworkers|reached pm.max_children",
            priority=210,
        ),
    ),
)
CONNECTION_SATURATION = SignalDefinition("connection_saturation", Analyst.DATABASE)
CONNECTIONS_REFUSED = SignalDefinition("connections_refused", Analyst.DATABASE)

_USAGE_TRIGGER = Trigger(
    signals=(CONNECTIONS,),
    claim="{component} has run out of connections",
    predictions=(
        expect_onset_before_symptoms(),
        expect_path_to_alerting_service(),
        expect_not_caused_by_traffic(),
        expect_healthy_callees(),
        make_non_decisive(expect_caller_impact()),
        expect_usage_near_limit(),
        expect_disproportionate_growth(),
        expect_not_caused_by(Signal.MEMORY, Signal.DISK),
    ),
    base_rate=BaseRate.OFTEN,
    next_step="List the open connections of {component} by age and owner, and compare with its limit.",
)

MECHANISM = Mechanism(
    id="connection_exhaustion",
    category=Category.RESOURCE,
    triggers=(
        _USAGE_TRIGGER,
        # A CPU-starved process holds each connection longer, which also exhausts its pool.
        replace(
            _USAGE_TRIGGER,
            signals=(CONNECTION_LIMIT,),
            predictions=(*_USAGE_TRIGGER.predictions, expect_not_caused_by(Signal.CPU)),
        ),
        define_saturation_trigger(
            CONNECTION_SATURATION,
            _USAGE_TRIGGER.claim,
            _USAGE_TRIGGER.next_step,
            expect_healthy_callees(),
            expect_no_callee_anomaly(Signal.LOCKS, Signal.QUERY_LATENCY, description="holds its connections longer"),
            expect_no_traffic_surge(),
            expect_not_caused_by(Signal.LOCKS, Signal.QUERY_LATENCY),
        ),
        define_fault_trigger(
            CONNECTIONS_REFUSED,
            "{component} has run out of connections",
            "List the open connections of {component} by user and age, and compare with its limit.",
        ),
    ),
    data_kind=DataKind.METRICS,
    diagnostic_command=LOGS_COMMAND,
    remediations=(
        RemediationTemplate(
            "Close the idle connections of {component}, or raise its limit if it has the memory.", Risk.MEDIUM
        ),
    ),
    runbook_keywords=("connection pool", "too many connections", "max connections"),
)

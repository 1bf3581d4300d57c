"""Database query latency has increased."""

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
from ruleout_agents.checks.latency import expect_no_blocking_callee
from ruleout_agents.checks.signals import expect_not_caused_by
from ruleout_agents.mechanisms.next_steps import LOGS_COMMAND
from ruleout_agents.mechanisms.patterns import DATABASE_PATTERN, TIME_PATTERN
from ruleout_agents.model.mechanism import BaseRate, Mechanism, RemediationTemplate, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import LogPattern, MetricPattern, SignalDefinition

QUERY_LATENCY = SignalDefinition(
    "query_latency",
    Analyst.DATABASE,
    metric_patterns=(MetricPattern(rf"{TIME_PATTERN}|\b(slow|time)\b", priority=90, context_regex=DATABASE_PATTERN),),
    log_patterns=(
        LogPattern(
            r"slow (?:sql|query)\b(?:$|[^ _]| [^l])"
            r"|query (?:took too long|timed out)|querytimeoutexception",
            priority=120,
        ),
    ),
)

MECHANISM = Mechanism(
    id="slow_query",
    category=Category.DEPENDENCY,
    triggers=(
        Trigger(
            signals=(QUERY_LATENCY,),
            claim="Queries of {component} are slow",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                make_non_decisive(expect_caller_impact()),
                expect_no_blocking_callee(),
                expect_not_caused_by(Signal.CPU, Signal.LOCKS, Signal.NETWORK_DELAY),
            ),
            base_rate=BaseRate.SOMETIMES,
            next_step="Get the plan of the slowest query of {component}.",
        ),
    ),
    data_kind=DataKind.METRICS,
    diagnostic_command=LOGS_COMMAND,
    remediations=(
        RemediationTemplate(
            "Add the index that the slow query of {component} lacks, without locking.", Risk.MEDIUM, "Drop it."
        ),
    ),
    runbook_keywords=("query plan", "missing index"),
)

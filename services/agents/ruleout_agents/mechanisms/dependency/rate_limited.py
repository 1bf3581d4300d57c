"""A rate limit rejects requests."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.checks.causality import (
    expect_caller_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
)
from ruleout_agents.mechanisms.next_steps import LOGS_COMMAND
from ruleout_agents.mechanisms.patterns import build_status_pattern
from ruleout_agents.model.mechanism import BaseRate, Mechanism, RemediationTemplate, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import LogPattern, MetricPattern, SignalDefinition

THROTTLING = SignalDefinition(
    "throttling",
    Analyst.DEPENDENCIES,
    metric_patterns=(MetricPattern(r"\b(throttl\w*|rate ?limit\w*|429)\b", priority=170),),
    log_patterns=(
        LogPattern(
            r"too ?many ?requests|rate[ _-]?limit(?:ed\b|[ _]?(?:exceeded|reached|hit))|rate exceeded"
            r"|throttlingexception|(?:was|were|being|is|request|requests) throttled|due to client-side throttling"
            r"|limiting requests, excess|quota exceeded for|requestlimitexceeded"
            r"|reduce your request rate"
            rf"|resource_?exhausted.*(?:quota|rate|limit)|{build_status_pattern('429')}",
            priority=140,
        ),
    ),
)

MECHANISM = Mechanism(
    id="rate_limited",
    category=Category.DEPENDENCY,
    triggers=(
        Trigger(
            signals=(THROTTLING,),
            claim="{component} is hitting a rate limit",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                make_non_decisive(expect_caller_impact()),
            ),
            base_rate=BaseRate.OFTEN,
            next_step="Compare the request rate of {component} with the limit that refuses it.",
        ),
    ),
    data_kind=DataKind.LOGS,
    diagnostic_command=LOGS_COMMAND,
    remediations=(RemediationTemplate("Slow the calls around {component}, or raise the limit.", Risk.LOW),),
    runbook_keywords=("throttling", "429"),
)

"""A client's retries overload its dependencies."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import Signal
from ruleout_agents.checks.causality import expect_onset_before_symptoms, expect_path_to_alerting_service
from ruleout_agents.checks.origin import expect_healthy_callees
from ruleout_agents.checks.signals import expect_not_caused_by
from ruleout_agents.mechanisms.next_steps import LOGS_COMMAND
from ruleout_agents.model.mechanism import BaseRate, Mechanism, RemediationTemplate, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import LogPattern, MetricPattern, SignalDefinition

RETRIES = SignalDefinition(
    "retries",
    Analyst.DEPENDENCIES,
    metric_patterns=(MetricPattern(r"\b(retry|retries|retried)\b", priority=160),),
    log_patterns=(
        LogPattern(
            r"\bretrying\b|will (?:be )?retr(?:y|ied)|\bretry (?:attempt |#)?[0-9]|retry(?:ing)? in [0-9]"
            r"|\bbacking off\b|(?:retries|attempts) (?:exceeded|exhausted)|giving up after"
            r"|attempt \S+ (?:of \S+ )?failed",
            priority=40,
        ),
    ),
)

MECHANISM = Mechanism(
    id="retry_storm",
    category=Category.TRAFFIC,
    triggers=(
        Trigger(
            signals=(RETRIES,),
            claim="{component} is flooding what it calls with retries",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                make_non_decisive(expect_healthy_callees()),
                expect_not_caused_by(Signal.CONNECTION_FAILURE, Signal.TIMEOUT, Signal.UPSTREAM_ERROR),
            ),
            base_rate=BaseRate.SELDOM,
            next_step="Check the retry limit and back-off of {component}.",
        ),
    ),
    data_kind=DataKind.METRICS,
    diagnostic_command=LOGS_COMMAND,
    remediations=(RemediationTemplate("Cap the retries of {component}, and add back-off with jitter.", Risk.LOW),),
    runbook_keywords=("retries", "retry", "backoff"),
)

"""A replica lags behind its primary."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.checks.causality import expect_onset_before_symptoms, expect_path_to_alerting_service
from ruleout_agents.checks.signals import expect_not_caused_by_traffic
from ruleout_agents.mechanisms.next_steps import LOGS_COMMAND
from ruleout_agents.model.mechanism import BaseRate, Mechanism, RemediationTemplate, Trigger
from ruleout_agents.model.signal_definition import LogPattern, MetricPattern, SignalDefinition

REPLICATION_LAG = SignalDefinition(
    "replication_lag",
    Analyst.DATABASE,
    metric_patterns=(
        MetricPattern(r"\b(replica\w*|slave|standby)\b.*\b(lag|behind|delay)\b|\bunder replicated\b", priority=270),
    ),
    log_patterns=(
        LogPattern(
            r"replica(?:tion)? (?:lag|delay) (?:is |of |too |exceed|high|detected)"
            r"|(?:replica|standby|secondary|follower|slave) (?:\S+ )?(?:is|has fallen|fell)"
            r" (?:\S+ ){0,2}(?:behind|lagging)",
            priority=130,
        ),
    ),
)

MECHANISM = Mechanism(
    id="replication_lag",
    category=Category.DEPENDENCY,
    triggers=(
        Trigger(
            signals=(REPLICATION_LAG,),
            claim="A replica of {component} has fallen behind",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_not_caused_by_traffic(),
            ),
            base_rate=BaseRate.OFTEN,
            next_step="Check the replica of {component} for a long transaction, a slow disk or a broken link.",
        ),
    ),
    data_kind=DataKind.METRICS,
    diagnostic_command=LOGS_COMMAND,
    remediations=(
        RemediationTemplate("Send reads to the primary until {component} catches up.", Risk.MEDIUM, "Send them back."),
    ),
    runbook_keywords=("replica lag",),
)

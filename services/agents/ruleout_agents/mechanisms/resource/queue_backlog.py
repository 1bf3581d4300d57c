"""A queue grows faster than its consumers drain it."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import Signal
from ruleout_agents.checks.causality import expect_onset_before_symptoms, expect_path_to_alerting_service
from ruleout_agents.checks.origin import expect_healthy_callees
from ruleout_agents.checks.signals import expect_no_traffic_surge, expect_not_caused_by
from ruleout_agents.mechanisms.next_steps import PODS_COMMAND
from ruleout_agents.mechanisms.triggers import define_saturation_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, RemediationTemplate, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import LogPattern, MetricPattern, SignalDefinition

QUEUE = SignalDefinition(
    "queue",
    Analyst.DEPENDENCIES,
    metric_patterns=(MetricPattern(r"\b(queue\w*|backlog|lag|pending|unacked)\b", priority=120),),
    log_patterns=(
        LogPattern(
            r"(?:queue|buffer|backlog|mailbox) (?:is |was )?(?:full|overflow)|queue\.full|queuefull"
            r"|rejectedexecutionexception"
            r"|queue capacity (?:exceeded|reached)|consumer (?:lag (?:is|of|exceed)|is (?:lagging|falling behind))"
            r"|slow consumer|(?:queue|backlog) is growing|task queue depth is|possible syn flooding",
            priority=70,
        ),
    ),
)
QUEUE_SATURATION = SignalDefinition("queue_saturation", Analyst.DEPENDENCIES)

MECHANISM = Mechanism(
    id="queue_backlog",
    category=Category.RESOURCE,
    triggers=(
        Trigger(
            signals=(QUEUE,),
            claim="Work is piling up in the queue of {component}",
            predictions=(
                expect_onset_before_symptoms(),
                make_non_decisive(expect_path_to_alerting_service()),
                expect_healthy_callees(),
                expect_not_caused_by(Signal.CPU, Signal.CONNECTIONS, Signal.TRAFFIC),
            ),
            base_rate=BaseRate.SOMETIMES,
            next_step="Check that the consumers of {component} are running, and how fast they drain it.",
        ),
        define_saturation_trigger(
            QUEUE_SATURATION,
            "A queue of {component} is full",
            "Compare the rates at which the queue of {component} is filled and drained.",
            expect_healthy_callees(),
            expect_no_traffic_surge(),
        ),
    ),
    data_kind=DataKind.METRICS,
    diagnostic_command=PODS_COMMAND,
    remediations=(RemediationTemplate("Add consumers for {component}.", Risk.LOW, "Remove them once it has drained."),),
    runbook_keywords=("queue", "backlog", "consumer lag"),
)

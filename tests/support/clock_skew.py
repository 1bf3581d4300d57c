"""A host's clock differs from its time server."""

from collections.abc import Iterator

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.checks.causality import expect_onset_before_symptoms, expect_path_to_alerting_service
from ruleout_agents.features.kubernetes.context import ClusterContext
from ruleout_agents.features.kubernetes.workload_analyzer import define_workload_analyzer
from ruleout_agents.features.kubernetes.workloads import Workload
from ruleout_agents.model.fault import STRONG_SCORE, Fault, create_fault
from ruleout_agents.model.mechanism import BaseRate, Mechanism, RemediationTemplate, Trigger
from ruleout_agents.model.signal_definition import LogPattern, MetricPattern, SignalDefinition

CLOCK_SKEW = SignalDefinition(
    "clock_skew",
    Analyst.INFRASTRUCTURE,
    metric_patterns=(MetricPattern(r"\bclock (skew|drift)\b", priority=400),),
    log_patterns=(LogPattern(r"clock skew too great", priority=400),),
)


@define_workload_analyzer(Analyst.INFRASTRUCTURE)
def detect_clock_events(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    for pod in workload.active_pods:
        for event in pod.get_events("ClockSkew"):
            evidence = context.build_evidence(pod, "events", f"{pod} has the wrong time", event.message)
            yield create_fault(workload.component, CLOCK_SKEW.signal, STRONG_SCORE, evidence)


MECHANISM = Mechanism(
    id="clock_skew",
    category=Category.INFRASTRUCTURE,
    triggers=(
        Trigger(
            signals=(CLOCK_SKEW,),
            claim="The clock of {component} is wrong",
            predictions=(expect_onset_before_symptoms(), expect_path_to_alerting_service()),
            base_rate=BaseRate.NEARLY_ALWAYS,
            next_step="Compare the clock of {component} with its time server.",
        ),
    ),
    data_kind=DataKind.METRICS,
    diagnostic_command="{kubectl} exec {workload} -- cat /proc/driver/rtc",
    remediations=(RemediationTemplate("Restart time synchronization for {component}.", Risk.LOW, "Stop it again."),),
    analyzers=(detect_clock_events,),
    runbook_keywords=("ntp", "clock drift"),
)

"""The request rate exceeds a component's capacity."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.checks.causality import (
    expect_caller_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
)
from ruleout_agents.checks.origin import expect_load_origin
from ruleout_agents.mechanisms.next_steps import ADD_REPLICAS, USAGE_COMMAND
from ruleout_agents.model.mechanism import BaseRate, Mechanism, RemediationTemplate, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import MetricPattern, SignalDefinition

TRAFFIC = SignalDefinition(
    "traffic",
    Analyst.NETWORK,
    metric_patterns=(
        MetricPattern(
            r"\b(requests?|reqs?|rps|qps|tps|rpm|calls|throughput|workload|traffic|invocations|ops)\b", priority=20
        ),
        MetricPattern(r"^(load|rate)$", priority=10),
    ),
)

MECHANISM = Mechanism(
    id="traffic_surge",
    category=Category.TRAFFIC,
    triggers=(
        Trigger(
            signals=(TRAFFIC,),
            claim="{component} is getting more traffic than it can take",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_load_origin(),
                make_non_decisive(expect_caller_impact()),
            ),
            base_rate=BaseRate.SOMETIMES,
            next_step="Find who sends the extra requests to {component}; then scale it or shed load.",
        ),
    ),
    data_kind=DataKind.METRICS,
    diagnostic_command=USAGE_COMMAND,
    remediations=(
        ADD_REPLICAS,
        RemediationTemplate("Limit the rate of the heaviest callers of {component}.", Risk.MEDIUM, "Remove the limit."),
    ),
    runbook_keywords=("traffic spike", "high traffic", "overload", "autoscaling"),
)

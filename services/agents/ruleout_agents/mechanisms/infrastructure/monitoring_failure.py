"""An exporter, a probe or a scrape fails, and the service does not."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.checks.monitoring import expect_service_serving
from ruleout_agents.mechanisms.next_steps import PODS_COMMAND
from ruleout_agents.model.mechanism import BaseRate, Mechanism, Trigger
from ruleout_agents.model.signal_definition import SignalDefinition

SCRAPE_FAILURE = SignalDefinition("scrape_failure", Analyst.INFRASTRUCTURE)

MECHANISM = Mechanism(
    id="monitoring_failure",
    category=Category.INFRASTRUCTURE,
    triggers=(
        Trigger(
            signals=(SCRAPE_FAILURE,),
            claim="The monitoring failed at {component}, and the service did not",
            predictions=(expect_service_serving(),),
            base_rate=BaseRate.NEARLY_ALWAYS,
            next_step="Read the error of the scrape or probe of {component}, and check the exporter. "
            "The service needs no restart.",
        ),
    ),
    data_kind=DataKind.METRICS,
    diagnostic_command=PODS_COMMAND,
    runbook_keywords=("exporter", "scrape", "target down"),
)

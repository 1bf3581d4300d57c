"""A network policy denies a required connection."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import Mechanism, RemediationTemplate
from ruleout_agents.model.signal_definition import SignalDefinition

POLICY_BLOCK = SignalDefinition("policy_block", Analyst.NETWORK)

MECHANISM = Mechanism(
    id="traffic_blocked",
    category=Category.CONFIGURATION,
    triggers=(
        define_fault_trigger(
            POLICY_BLOCK,
            "A NetworkPolicy blocks the traffic of {component}",
            "Add a rule for this call to the policy that selects {component}.",
        ),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command="{kubectl} describe networkpolicies",
    remediations=(
        RemediationTemplate(
            "Add a policy that allows just the blocked calls of {component}.", Risk.MEDIUM, "Delete that policy."
        ),
    ),
    runbook_keywords=("network policy", "firewall", "security group"),
)

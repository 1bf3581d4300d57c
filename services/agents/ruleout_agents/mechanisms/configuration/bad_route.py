"""A route points to the wrong Service or port."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import RESTORE_MANIFEST_TEXT
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import Mechanism, RemediationTemplate
from ruleout_agents.model.signal_definition import SignalDefinition

WRONG_ROUTE = SignalDefinition("wrong_route", Analyst.NETWORK)

MECHANISM = Mechanism(
    id="bad_route",
    category=Category.CONFIGURATION,
    triggers=(
        define_fault_trigger(
            WRONG_ROUTE,
            "The route to {component} leads elsewhere",
            "Point the route at the Service and port of {component}.",
        ),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command="{kubectl} describe ingress",
    remediations=(RemediationTemplate("Correct the route to {component}.", Risk.MEDIUM, RESTORE_MANIFEST_TEXT),),
    runbook_keywords=("route", "ingress"),
)

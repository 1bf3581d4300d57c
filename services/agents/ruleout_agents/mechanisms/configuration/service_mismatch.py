"""A Service's selector or ports do not match its pods."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import RESTORE_MANIFEST_TEXT, SERVICE_COMMAND
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import Mechanism, RemediationTemplate
from ruleout_agents.model.signal_definition import SignalDefinition

SERVICE_MISMATCH = SignalDefinition("service_mismatch", Analyst.NETWORK)

MECHANISM = Mechanism(
    id="service_mismatch",
    category=Category.CONFIGURATION,
    triggers=(
        define_fault_trigger(
            SERVICE_MISMATCH,
            "The Service of {component} does not lead to its pods",
            "Make the selector and ports of the Service match the pods of {component}.",
        ),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command=SERVICE_COMMAND,
    remediations=(
        RemediationTemplate(
            "Make the Service fit the pods of {component}.",
            Risk.MEDIUM,
            RESTORE_MANIFEST_TEXT,
            "{kubectl} edit {service}",
        ),
    ),
    runbook_keywords=("selector", "no endpoints", "target port"),
)

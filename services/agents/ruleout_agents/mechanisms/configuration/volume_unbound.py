"""A persistent volume claim cannot be bound or mounted."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import Mechanism, RemediationTemplate
from ruleout_agents.model.signal_definition import SignalDefinition

UNBOUND_CLAIM = SignalDefinition("unbound_claim", Analyst.INFRASTRUCTURE)

MECHANISM = Mechanism(
    id="volume_unbound",
    category=Category.CONFIGURATION,
    triggers=(
        define_fault_trigger(
            UNBOUND_CLAIM,
            "{component} cannot get its volume",
            "Provide a volume that satisfies the claim of {component}, or correct the claim.",
        ),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command="{kubectl} describe persistentvolumeclaims",
    remediations=(
        RemediationTemplate(
            "Provide a volume that fits the claim of {component}.", Risk.LOW, "Delete it while it is empty."
        ),
    ),
    runbook_keywords=("pvc", "persistent volume", "storage class"),
)

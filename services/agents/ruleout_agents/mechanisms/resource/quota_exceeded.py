"""A namespace's resource quota rejects new pods."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import RESTORE_MANIFEST_TEXT
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import Mechanism, RemediationTemplate
from ruleout_agents.model.signal_definition import SignalDefinition

QUOTA_EXHAUSTED = SignalDefinition("quota_spent", Analyst.INFRASTRUCTURE)

MECHANISM = Mechanism(
    id="quota_exceeded",
    category=Category.RESOURCE,
    triggers=(
        define_fault_trigger(
            QUOTA_EXHAUSTED,
            "The quota of namespace {component} is spent",
            "Raise the quota of {component}, or free what uses it.",
        ),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command="kubectl --namespace={name} describe resourcequota",
    remediations=(
        RemediationTemplate(
            "Raise the spent quota of {component}.",
            Risk.LOW,
            RESTORE_MANIFEST_TEXT,
            "kubectl --namespace={name} edit quota",
        ),
    ),
    runbook_keywords=("quota",),
)

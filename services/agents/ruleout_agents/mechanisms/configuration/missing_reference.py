"""A workload refers to a Kubernetes object or key that does not exist."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import EVENTS_COMMAND, define_edit
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import Mechanism
from ruleout_agents.model.signal_definition import SignalDefinition

MISSING_OBJECT = SignalDefinition("missing_object", Analyst.APPLICATION)

MECHANISM = Mechanism(
    id="missing_reference",
    category=Category.CONFIGURATION,
    triggers=(
        define_fault_trigger(
            MISSING_OBJECT,
            "{component} lacks a Secret, ConfigMap or service account",
            "Create the missing object or key, or correct the reference in {component}.",
        ),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command=EVENTS_COMMAND,
    remediations=(define_edit("Create what {component} refers to, or correct the reference."),),
    runbook_keywords=("config map", "missing secret", "container config"),
)

"""No node satisfies a pod's requests or placement constraints."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import EVENTS_COMMAND, define_edit
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import Mechanism
from ruleout_agents.model.signal_definition import SignalDefinition

UNSCHEDULED = SignalDefinition("unscheduled", Analyst.INFRASTRUCTURE)

MECHANISM = Mechanism(
    id="unschedulable",
    category=Category.CONFIGURATION,
    triggers=(
        define_fault_trigger(
            UNSCHEDULED,
            "No node will take the pods of {component}",
            "Relax the requests or placement rules of {component}, or provide a node that fits.",
        ),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command=EVENTS_COMMAND,
    remediations=(define_edit("Lower the requests of {component}, or loosen where it may run."),),
    runbook_keywords=("pending pod", "taint", "affinity", "scheduling"),
)

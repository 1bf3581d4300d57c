"""A workload has zero desired replicas."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import DESCRIBE_COMMAND, define_scaling
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import Mechanism
from ruleout_agents.model.signal_definition import SignalDefinition

NO_REPLICAS = SignalDefinition("no_replicas", Analyst.INFRASTRUCTURE)

MECHANISM = Mechanism(
    id="scaled_to_zero",
    category=Category.CONFIGURATION,
    triggers=(
        define_fault_trigger(
            NO_REPLICAS, "{component} is scaled to zero", "Find who scaled {component} down, and scale it up."
        ),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command=DESCRIBE_COMMAND,
    remediations=(define_scaling("Scale {component} up, unless it was stopped on purpose."),),
    runbook_keywords=("zero replicas", "no replicas", "scaled down"),
)

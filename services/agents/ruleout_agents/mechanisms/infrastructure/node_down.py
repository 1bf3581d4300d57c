"""A node is not ready, or does not route Service traffic."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import DRAIN_NODE, NODE_COMMAND
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism
from ruleout_agents.model.signal_definition import SignalDefinition

NODE_FAILURE = SignalDefinition("node_failure", Analyst.INFRASTRUCTURE)
UNROUTED = SignalDefinition("unrouted", Analyst.NETWORK)

MECHANISM = Mechanism(
    id="node_down",
    category=Category.INFRASTRUCTURE,
    triggers=(
        define_fault_trigger(
            NODE_FAILURE,
            "Node {component} is down",
            "Check the kubelet, container runtime and network plugin on {component}, and drain it.",
        ),
        define_fault_trigger(
            UNROUTED,
            "Node {component} does not route calls to Services",
            "Check that kube-proxy runs on {component}, and that its rules list the Service.",
            base_rate=BaseRate.SOMETIMES,
        ),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command=NODE_COMMAND,
    remediations=(DRAIN_NODE,),
    runbook_keywords=("node ready", "node down", "kubelet"),
)

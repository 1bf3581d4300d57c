"""The Kubernetes scheduler or controller manager has stopped."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import Mechanism, RemediationTemplate
from ruleout_agents.model.signal_definition import SignalDefinition

CONTROL_PLANE_STALL = SignalDefinition("control_plane_stall", Analyst.INFRASTRUCTURE)

MECHANISM = Mechanism(
    id="control_plane_down",
    category=Category.INFRASTRUCTURE,
    triggers=(
        define_fault_trigger(
            CONTROL_PLANE_STALL,
            "The control plane on {component} has stopped",
            "Check kube-scheduler and kube-controller-manager on {component}.",
        ),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command="kubectl get --raw '/readyz?verbose'",
    remediations=(
        RemediationTemplate(
            "Restart the stopped service on {component}.", Risk.HIGH, "Back up etcd and the manifests first."
        ),
    ),
    has_node_steps=True,
    runbook_keywords=("control plane", "scheduler", "etcd"),
)

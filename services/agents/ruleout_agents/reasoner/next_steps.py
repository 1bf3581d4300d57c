"""Render the diagnostic command and the remediations of a mechanism for one component."""

from ruleout.model.advice import NextStep
from ruleout.model.hypothesis import Hypothesis
from ruleout.model.mechanisms import MechanismId
from ruleout.model.system import Platform
from ruleout_agents.mechanisms.next_steps import DRAIN_NODE, NODE_COMMAND, ROLL_BACK
from ruleout_agents.mechanisms.registry import MECHANISMS_BY_ID
from ruleout_agents.model.changes import RESTART_KIND
from ruleout_agents.model.mechanism import RemediationTemplate
from ruleout_agents.reasoner.commands import CommandTarget
from ruleout_agents.system.registry import get_products_by_stem


def build_next_steps(hypothesis: Hypothesis, target: CommandTarget) -> tuple[NextStep, ...]:
    """Return the read-only diagnostic step of `hypothesis`, then the remediations that apply to `target`."""
    mechanism = MECHANISMS_BY_ID[hypothesis.mechanism]
    diagnostic_command = mechanism.diagnostic_command
    remediations = mechanism.remediations
    if target.kind == "Node" and not mechanism.has_node_steps:
        diagnostic_command = NODE_COMMAND
        remediations = (DRAIN_NODE,)
    command = _find_product_command(target, hypothesis.mechanism) or target.render_command(diagnostic_command)
    has_change = hypothesis.mechanism is MechanismId.BAD_RELEASE or (
        hypothesis.trigger is not None and hypothesis.trigger.kind != RESTART_KIND
    )
    if has_change and not any(step.requires_change for step in remediations) and target.kind != "Node":
        remediations = (*remediations, ROLL_BACK)
    remediation_steps = [
        _render_step(step, target)
        for step in remediations
        if (has_change or not step.requires_change) and _is_applicable(step, target)
    ]
    return (NextStep(text=hypothesis.next_step, command=command), *remediation_steps)


def _find_product_command(target: CommandTarget, mechanism: MechanismId) -> str | None:
    """Return the command that the catalog file of the product of `target` has for `mechanism`, or None."""
    product = get_products_by_stem().get(target.profile.product or "")
    return product.next_steps.get(mechanism) if product else None


def _is_applicable(remediation: RemediationTemplate, target: CommandTarget) -> bool:
    """Return whether `target` supports `remediation`. A DaemonSet cannot scale; a job also has no rollout."""
    if target.platform is not Platform.KUBERNETES:
        return not remediation.requires_kubernetes
    commands = f"{remediation.command} {remediation.undo_command}"
    if " scale " in commands:
        return target.kind in ("Deployment", "StatefulSet", "Rollout")
    return " rollout " not in commands or target.kind in ("Deployment", "StatefulSet", "DaemonSet")


def _render_step(remediation: RemediationTemplate, target: CommandTarget) -> NextStep:
    return NextStep(
        text=remediation.text.format(component=target.component),
        command=target.render_command(remediation.command),
        risk=remediation.risk,
        way_back=remediation.rollback_text,
        undo=target.render_command(remediation.undo_command),
    )

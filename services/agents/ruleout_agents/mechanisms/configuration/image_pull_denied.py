"""A registry rejects the credentials for an image pull."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import EVENTS_COMMAND, define_edit
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import Mechanism
from ruleout_agents.model.signal_definition import SignalDefinition

IMAGE_REFUSED = SignalDefinition("image_refused", Analyst.INFRASTRUCTURE)

MECHANISM = Mechanism(
    id="image_pull_denied",
    category=Category.CONFIGURATION,
    triggers=(
        define_fault_trigger(
            IMAGE_REFUSED,
            "The registry refuses {component} its image",
            "Give {component} an imagePullSecret that may read the repository.",
        ),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command=EVENTS_COMMAND,
    remediations=(define_edit("Give {component} a pull secret that the registry accepts."),),
    runbook_keywords=("image pull", "registry"),
)

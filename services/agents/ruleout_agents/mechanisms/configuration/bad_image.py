"""A container image or its tag does not exist."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import EVENTS_COMMAND, define_edit
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import Mechanism
from ruleout_agents.model.signal_definition import SignalDefinition

IMAGE_NOT_FOUND = SignalDefinition("image_not_found", Analyst.INFRASTRUCTURE)

MECHANISM = Mechanism(
    id="bad_image",
    category=Category.CONFIGURATION,
    triggers=(
        define_fault_trigger(
            IMAGE_NOT_FOUND,
            "The image of {component} does not exist",
            "Correct the image name or tag of {component}, or push the image.",
        ),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command=EVENTS_COMMAND,
    remediations=(
        define_edit("Give {component} an image that exists.", '{kubectl} set image {workload} "$CONTAINER=$IMAGE"'),
    ),
    runbook_keywords=("image pull", "image tag"),
)

"""A client is configured with the wrong host or port."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import DESCRIBE_COMMAND, define_edit
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import Mechanism
from ruleout_agents.model.signal_definition import SignalDefinition

WRONG_ADDRESS = SignalDefinition("wrong_address", Analyst.DEPENDENCIES)

MECHANISM = Mechanism(
    id="bad_address",
    category=Category.CONFIGURATION,
    triggers=(
        define_fault_trigger(
            WRONG_ADDRESS,
            "{component} calls the wrong address",
            "Correct the host and port in the configuration of {component}.",
        ),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command=DESCRIBE_COMMAND,
    remediations=(define_edit("Correct the address that {component} is given."),),
    runbook_keywords=("wrong address", "hostname", "connection refused"),
)

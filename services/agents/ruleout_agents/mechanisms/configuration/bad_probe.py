"""A misconfigured probe fails a healthy container."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import Signal
from ruleout_agents.checks.signals import expect_not_caused_by
from ruleout_agents.mechanisms.next_steps import DESCRIBE_COMMAND, define_edit
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import Mechanism, make_non_decisive
from ruleout_agents.model.signal_definition import SignalDefinition

PROBE_MISMATCH = SignalDefinition("probe_mismatch", Analyst.APPLICATION)

MECHANISM = Mechanism(
    id="bad_probe",
    category=Category.CONFIGURATION,
    triggers=(
        define_fault_trigger(
            PROBE_MISMATCH,
            "A probe fails {component} though it works",
            "Correct the port, protocol or timing of the probe of {component}.",
            make_non_decisive(expect_not_caused_by(Signal.CPU, Signal.NETWORK_DELAY, Signal.PACKET_LOSS)),
        ),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command=DESCRIBE_COMMAND,
    remediations=(define_edit("Correct the path, port or delay of the probe of {component}."),),
    runbook_keywords=("probe", "liveness", "readiness"),
)

"""A process cannot bind its port because another process has bound it."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import PREVIOUS_LOGS_COMMAND, define_edit
from ruleout_agents.mechanisms.triggers import REJECTION_PREDICTIONS, define_fault_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, Trigger
from ruleout_agents.model.signal_definition import LogPattern, SignalDefinition

PORT_IN_USE = SignalDefinition(
    "port_in_use",
    Analyst.INFRASTRUCTURE,
    log_patterns=(
        LogPattern(
            r"address (?:is )?already in use|(?:[:\]\"'(]|exception|failed) ?address in use|\be?addrinuse"
            r"|port (?:\S+ )?(?:is|was) (?:already (?:in use|allocated)|in use by)"
            r"|only one usage of each socket address|addressinuseexception|portinuseexception",
            priority=220,
        ),
        # gRPC servers may omit the reason.
        LogPattern(r"failed to bind to address \S+:[0-9]+", priority=160),
    ),
)
PORT_TAKEN = SignalDefinition("port_taken", Analyst.INFRASTRUCTURE)

_CLAIM = "Something else holds the port of {component}"
_NEXT_STEP = "Find what else listens on that port beside {component}, and move one of them."

MECHANISM = Mechanism(
    id="port_conflict",
    category=Category.CONFIGURATION,
    triggers=(
        Trigger(
            signals=(PORT_IN_USE,),
            claim=_CLAIM,
            predictions=REJECTION_PREDICTIONS,
            base_rate=BaseRate.NEARLY_ALWAYS,
            next_step=_NEXT_STEP,
        ),
        define_fault_trigger(PORT_TAKEN, _CLAIM, _NEXT_STEP),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command=PREVIOUS_LOGS_COMMAND,
    remediations=(define_edit("Give each container of {component} a port of its own."),),
    runbook_keywords=("address already use", "port conflict"),
)

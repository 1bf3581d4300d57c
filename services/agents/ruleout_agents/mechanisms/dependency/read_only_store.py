"""A data store or file system rejects writes because it is read-only."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import LOGS_COMMAND
from ruleout_agents.mechanisms.triggers import REJECTION_PREDICTIONS, define_fault_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, RemediationTemplate, Trigger
from ruleout_agents.model.signal_definition import LogPattern, SignalDefinition

READ_ONLY = SignalDefinition(
    "read_only",
    Analyst.DATABASE,
    log_patterns=(LogPattern(r"read-only file ?system|\berofs\b|remounting filesystem read-only", priority=230),),
)
WRITES_REFUSED = SignalDefinition("writes_refused", Analyst.DATABASE)

MECHANISM = Mechanism(
    id="read_only_store",
    category=Category.DEPENDENCY,
    triggers=(
        Trigger(
            signals=(READ_ONLY,),
            claim="What {component} writes to is read-only",
            predictions=REJECTION_PREDICTIONS,
            base_rate=BaseRate.NEARLY_ALWAYS,
            next_step="Find the database or volume that {component} writes to, and why it became read-only.",
        ),
        define_fault_trigger(
            WRITES_REFUSED,
            "{component} is read-only",
            "Check the read-only setting of {component}, and whether a failover left it without a primary.",
        ),
    ),
    data_kind=DataKind.LOGS,
    diagnostic_command=LOGS_COMMAND,
    remediations=(
        RemediationTemplate(
            "Send writes to the primary, or make {component} writable once no other primary runs.",
            Risk.HIGH,
            "Make it read-only again. Writes taken meanwhile must be reconciled.",
        ),
    ),
    runbook_keywords=("read only", "readonly"),
)

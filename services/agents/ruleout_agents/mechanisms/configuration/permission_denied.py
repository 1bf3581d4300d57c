"""A component is not authorized for an operation."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import LOGS_COMMAND
from ruleout_agents.mechanisms.patterns import build_status_pattern
from ruleout_agents.mechanisms.triggers import REJECTION_PREDICTIONS, define_fault_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, RemediationTemplate, Trigger
from ruleout_agents.model.signal_definition import LogPattern, SignalDefinition

PERMISSION_FAILURE = SignalDefinition(
    "permission_failure",
    Analyst.APPLICATION,
    log_patterns=(
        LogPattern(
            r"permission[ _]?denied|operation not permitted|\beacces\b|\beperm\b|access (?:is )?denied|accessdenied"
            r"|\bis forbidden\b|403 \(?forbidden|not authorized (?:to|on)|unauthorizedaccessexception"
            r"|insufficient (?:privilege|permission)|authorization ?(?:failed|exception)"
            rf"|{build_status_pattern('403')}",
            priority=170,
        ),
    ),
)
ACCESS_REFUSED = SignalDefinition("access_refused", Analyst.APPLICATION)

_CLAIM = "{component} lacks a permission that it needs"
_NEXT_STEP = "Compare the user or role that {component} runs as with the owner and rules of what refuses it."

MECHANISM = Mechanism(
    id="permission_denied",
    category=Category.CONFIGURATION,
    triggers=(
        Trigger(
            signals=(PERMISSION_FAILURE,),
            claim=_CLAIM,
            predictions=REJECTION_PREDICTIONS,
            base_rate=BaseRate.OFTEN,
            next_step=_NEXT_STEP,
        ),
        define_fault_trigger(ACCESS_REFUSED, _CLAIM, _NEXT_STEP),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command=LOGS_COMMAND,
    remediations=(
        RemediationTemplate("Grant {component} the one right that it was refused.", Risk.MEDIUM, "Withdraw the grant."),
    ),
    runbook_keywords=("permission", "rbac", "forbidden"),
)

"""A client's password or token is rejected."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.mechanisms.next_steps import LOGS_COMMAND, RESTART
from ruleout_agents.mechanisms.patterns import build_status_pattern
from ruleout_agents.mechanisms.triggers import REJECTION_PREDICTIONS, define_fault_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, RemediationTemplate, Trigger
from ruleout_agents.model.signal_definition import LogPattern, SignalDefinition

AUTH_FAILURE = SignalDefinition(
    "auth_failure",
    Analyst.DEPENDENCIES,
    log_patterns=(
        LogPattern(
            r"auth(?:entication)? ?(?:failed|failure|error|required)"
            r"|(?:invalid|incorrect|wrong|bad) (?:username or |client )?(?:password|credentials|api.key)"
            r"|(?:failed|unable) to authenticate|login failed|failed password for|code ?= ?unauthenticated"
            r"|\bunauthenticated:|statuscode.unauthenticated|401 \(?unauthorized|: unauthorized\b"
            r"|(?:token|jwt) (?:has |is )?expired|invalid (?:access |bearer )token|requires authentication"
            rf"|invalidaccesskeyid|signaturedoesnotmatch|{build_status_pattern('401')}",
            priority=180,
        ),
    ),
)
WRONG_CREDENTIALS = SignalDefinition("wrong_credentials", Analyst.DEPENDENCIES)

_CLAIM = "The credentials of {component} are wrong"
_NEXT_STEP = "Compare the user and password or token of {component} with those that the other end expects."

MECHANISM = Mechanism(
    id="bad_credentials",
    category=Category.CONFIGURATION,
    triggers=(
        Trigger(
            signals=(AUTH_FAILURE,),
            claim=_CLAIM,
            predictions=REJECTION_PREDICTIONS,
            base_rate=BaseRate.OFTEN,
            next_step=_NEXT_STEP,
        ),
        define_fault_trigger(WRONG_CREDENTIALS, _CLAIM, _NEXT_STEP),
    ),
    data_kind=DataKind.KUBERNETES,
    diagnostic_command=LOGS_COMMAND,
    remediations=(
        RemediationTemplate(
            "Give {component} the current credentials.", Risk.MEDIUM, "Keep the old secret until it works."
        ),
        RESTART,
    ),
    runbook_keywords=("credentials", "password", "authentication"),
)

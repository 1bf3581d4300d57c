"""Keywords that runbooks use for mechanisms and for remediation."""

from ruleout.catalog.mechanisms import load_mechanism_catalog
from ruleout.model.mechanisms import MechanismId
from ruleout_learning.storage.tokenizer import tokenize_text

GENERIC_TOKENS = frozenset(
    tokenize_text("service svc server app alert firing high degraded warning critical prod production")
)
REMEDIATION_TOKENS = frozenset(
    tokenize_text("mitigation mitigate remediation resolution fix recovery workaround steps procedure")
)
ACTION_TOKENS = frozenset(
    tokenize_text(
        "run restart roll rollback scale raise increase renew rotate drain fail failover revert check set delete"
    )
)


def get_mechanism_keywords(mechanism: MechanismId) -> list[str]:
    """Return the key phrases of `mechanism`. A section matches if it contains all the tokens of any one phrase."""
    keywords = load_mechanism_catalog()["mechanisms"][mechanism]["runbook_keywords"]
    return [mechanism.replace("_", " "), *keywords] if keywords else []

"""Remove secrets and personal data from text, and preserve what an engineer needs for a diagnosis.

`ruleout.redaction.columns` does the same for a polars column. It is separate, because polars is slow to import.
"""

from ruleout.redaction.names import is_secret_name
from ruleout.redaction.numbered_masks import NumberedMasks
from ruleout.redaction.rule import MASK
from ruleout.redaction.text import can_be_sensitive_field, is_sensitive_field, redact, redact_secrets

__all__ = [
    "MASK",
    "NumberedMasks",
    "can_be_sensitive_field",
    "is_secret_name",
    "is_sensitive_field",
    "redact",
    "redact_secrets",
]

"""Handler error classification and logging that both bus adapters share."""

import logging

from ruleout.errors import CallFailedError, UnavailableError
from ruleout.ports.bus import Subscription

MAX_REASON_LENGTH = 500

log = logging.getLogger(__name__)


def is_outage(error: Exception) -> bool:
    """Return whether `error` is an outage to retry indefinitely, without consuming attempts."""
    return isinstance(error, UnavailableError) and not isinstance(error, CallFailedError)


def log_handler_error(error: Exception, subscription: Subscription, subject: str, attempt: int) -> str:
    """Log `error` and return the redacted one-line reason for a dead letter."""
    from ruleout.redaction import redact  # noqa: PLC0415

    reason = redact(f"{type(error).__name__}: {error}")[:MAX_REASON_LENGTH]
    exc_info = error if attempt == 1 and not isinstance(error, UnavailableError) else None
    log.warning("%s failed on %s, attempt %d: %s", subscription.group, subject, attempt, reason, exc_info=exc_info)
    return reason

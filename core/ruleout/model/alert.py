"""Vendor-neutral alerts and changes from monitoring and delivery tools.

Text is redacted and truncated during validation, so it is sanitized for every transport.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache, partial
from itertools import islice
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationError, WrapValidator

from ruleout.model.base import FrozenModel
from ruleout.redaction import MASK, is_sensitive_field, redact_secrets
from ruleout.redaction.truncation import redact_prefix

MAX_NAME_LENGTH = 300
MAX_TEXT_LENGTH = 4000
MAX_LABEL_COUNT = 64
VALID_YEARS = range(1971, 3000)

PAGERDUTY_SOURCE = "pagerduty"
"""The source of alerts whose identity is the id of a PagerDuty incident."""

CHANGES_COLLECTION = "changes"
"""The collection of `Change` records. Each has the time of the change and is tagged with its component."""


def _sanitize_text(max_length: int, text: str) -> str:
    return redact_prefix(text.encode(errors="replace").decode().strip(), max_length)


_sanitize_short_name = lru_cache(maxsize=4096)(partial(_sanitize_text, MAX_NAME_LENGTH))


def _sanitize_name(text: str) -> str:
    """Redact and truncate `text`. Short values are cached, because alerts repeat the same labels."""
    return _sanitize_short_name(text) if len(text) <= MAX_NAME_LENGTH else _sanitize_text(MAX_NAME_LENGTH, text)


def _sanitize_identifier(text: str) -> str:
    return redact_secrets(text[:MAX_TEXT_LENGTH].encode(errors="replace").decode().strip())[:MAX_NAME_LENGTH]


def _sanitize_labels(labels: dict[str, str]) -> dict[str, str]:
    label_pairs = ((_sanitize_name(name), value) for name, value in islice(labels.items(), MAX_LABEL_COUNT))
    return {name: MASK if is_sensitive_field(name, value) else _sanitize_name(value) for name, value in label_pairs}


def _parse_optional_time(value: object, parse: Callable[[object], datetime | None]) -> datetime | None:
    """Return `value` in UTC, or None if it is invalid or implausible.

    Senders encode "never" as year 1, 0 or an empty value, and none of these should reject the alert.
    """
    try:
        time = parse(value)
    except ValidationError:
        return None
    if time is None or time.year not in VALID_YEARS:
        return None
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


Name = Annotated[str, AfterValidator(_sanitize_name)]
Identifier = Annotated[str, AfterValidator(_sanitize_identifier)]
"""An id or an account name. Only secrets are masked in it, because two ids must never become equal."""
Text = Annotated[str, AfterValidator(partial(_sanitize_text, MAX_TEXT_LENGTH))]
Labels = Annotated[dict[str, str], AfterValidator(_sanitize_labels)]
OptionalName = Annotated[Name | None, AfterValidator(lambda name: name or None)]
OptionalText = Annotated[Text | None, AfterValidator(lambda text: text or None)]
OptionalTime = Annotated[datetime | None, WrapValidator(_parse_optional_time)]


class AlertState(StrEnum):
    FIRING = "firing"
    RESOLVED = "resolved"
    LAPSED = "lapsed"
    """The alert stopped firing without a recovery: its data is missing, or its rule was paused or deleted."""


class Alert(FrozenModel):
    source: Name = "generic"
    identity: Identifier = Field(min_length=1)
    """Identifies the alert within its source, across all firings and resolutions."""
    episode: OptionalName = None
    """Identifies one firing across its notifications, if the sender provides such an id."""
    state: AlertState = AlertState.FIRING
    name: Name
    """The name of the alert rule, which several alerts can share."""
    title: OptionalName = None
    description: OptionalText = None
    service: OptionalName = None
    namespace: OptionalName = None
    cluster: OptionalName = None
    environment: OptionalName = None
    severity: OptionalName = None
    labels: Labels = {}  # noqa: RUF012  (pydantic copies defaults)
    started_at: OptionalTime = None
    ended_at: OptionalTime = None
    url: OptionalText = None
    """A link for users. Ruleout never fetches it."""


class Change(FrozenModel):
    id: Identifier
    """Identifies the change across its notifications."""
    source: Name
    time: OptionalTime = None
    """When the change took effect. It is set to the time of receipt if the sender omitted it."""
    component: OptionalName
    kind: Name
    summary: Text
    revision: OptionalName = None
    environment: OptionalName = None
    url: OptionalText = None
    sender: OptionalName = None

"""The receiver interface: a webhook request, its parsed content and its signature check."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import SecretStr

from ruleout.config.gateway import WebhookSettings
from ruleout.errors import InputError
from ruleout.model.alert import Alert, Change


@dataclass(frozen=True)
class WebhookRequest:
    body: bytes
    headers: Mapping[str, str]
    """Keyed by lower-case name."""

    def decode_json(self) -> Any:
        return parse_json(self.body.decode("utf-8-sig", errors="replace"))


@dataclass(frozen=True)
class ParsedWebhook:
    alerts: Sequence[Alert] = ()
    changes: Sequence[Change] = ()
    truncated_count: int = 0
    """The number of alerts that the sender truncated from the notification."""
    ignore_reason: str | None = None
    """Why the request contains nothing to ingest."""
    subscription_topic: str | None = None
    """The SNS topic whose subscription awaits confirmation."""


@dataclass(frozen=True)
class SignatureContext:
    secret: SecretStr
    """The value of `webhooks.<name>_secret`."""
    now: datetime
    settings: WebhookSettings


@dataclass(frozen=True)
class Receiver:
    """The definition of one sender, which a module in `receivers` exports as `RECEIVER`."""

    parse_request: Callable[[WebhookRequest], ParsedWebhook]
    """Raises InputError or pydantic's ValidationError for an invalid body."""
    verify_signature: Callable[[WebhookRequest, SignatureContext], bool] | None = None
    """Authenticates a request that has no valid token. Called only if `webhooks.<name>_secret` is set."""
    validate_secret: Callable[[SecretStr], object] | None = None
    """Raises ValueError for a malformed secret. Called at startup."""
    uses_sns: bool = False
    """Whether requests arrive through Amazon SNS, whose signature is accepted for `webhooks.sns_topics`."""


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise InputError("the body is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"the body is not JSON: {error}") from None

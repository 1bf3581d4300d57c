"""Discover the webhook receivers, and match them with their secrets."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module

from pydantic import SecretStr, ValidationError

from ruleout.config.gateway import SECRET_SUFFIX, WebhookSettings
from ruleout.errors import InputError
from ruleout_gateway.auth.errors import format_validation_error
from ruleout_gateway.transports.webhooks import receivers
from ruleout_gateway.transports.webhooks.model import ParsedWebhook, Receiver, WebhookRequest


def discover_receivers() -> dict[str, Receiver]:
    """Return the `RECEIVER` of each module in `receivers`, keyed and sorted by module name."""
    names = sorted(module.name for module in pkgutil.iter_modules(receivers.__path__))
    return {name: import_module(f"{receivers.__name__}.{name}").RECEIVER for name in names}


def load_secrets(receivers_by_source: Mapping[str, Receiver], settings: WebhookSettings) -> dict[str, SecretStr]:
    """Return the secrets in `settings` by source. Raise InputError if one is malformed or no receiver uses it."""
    signed_sources = [source for source, receiver in receivers_by_source.items() if receiver.verify_signature]
    secrets_by_source = {}
    for source, secret in settings.get_secrets().items():
        key = f"webhooks.{source}{SECRET_SUFFIX}"
        if source not in signed_sources:
            valid_keys = ", ".join(name + SECRET_SUFFIX for name in signed_sources)
            raise InputError(f"setting {key}: unknown key; choose from {valid_keys}")
        if secret is None:
            continue
        if validate_secret := receivers_by_source[source].validate_secret:
            try:
                validate_secret(secret)
            except ValueError as error:
                raise InputError(f"setting {key}: {error}") from None
        secrets_by_source[source] = secret
    return secrets_by_source


def parse_webhook(source: str, receiver: Receiver, request: WebhookRequest) -> ParsedWebhook:
    """Parse `request` with `receiver`, or raise InputError with the name `source` and the invalid fields."""
    try:
        return receiver.parse_request(request)
    except ValidationError as error:
        raise InputError(f"not what {source} sends: {format_validation_error(error.errors())}") from None

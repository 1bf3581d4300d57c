"""The Standard Webhooks signature scheme, for inbound and outbound requests."""

import hmac
from base64 import b64decode, b64encode

from pydantic import SecretStr


def compute_standard_signature(secret: SecretStr, message_id: str, timestamp: str, body: bytes) -> str:
    """Return the `webhook-signature` header for `body`. `secret` is base64, with an optional `whsec_` prefix."""
    key = b64decode(secret.get_secret_value().removeprefix("whsec_"))
    return "v1," + b64encode(hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")).decode()

"""Generate ids and default titles."""

from hashlib import blake2b
from pathlib import Path
from secrets import token_hex

from ruleout.redaction import redact
from ruleout_gateway.auth.principals import Principal

ID_BYTES = 6


def generate_id() -> str:
    return token_hex(ID_BYTES)


def derive_id(principal: Principal, idempotency_key: str | None) -> str:
    """Return an id derived from `principal` and `idempotency_key`, or a random id if there is no key."""
    if not idempotency_key:
        return generate_id()
    return blake2b(repr((principal.name, idempotency_key)).encode(), digest_size=ID_BYTES).hexdigest()


def derive_title(path: Path) -> str:
    return redact(path.absolute().name)

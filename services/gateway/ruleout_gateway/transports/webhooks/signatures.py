"""Primitives for the receivers' signature schemes."""

import hmac
from collections.abc import Iterable
from datetime import datetime

from pydantic import SecretStr

MAX_CLOCK_SKEW_SECONDS = 300
"""A request whose signed timestamp differs from the local time by more than this is treated as a replay."""


def compute_hmac_hex(secret: SecretStr, signed_bytes: bytes) -> str:
    """Return the HMAC-SHA256 of `signed_bytes` with the key `secret`, in hexadecimal."""
    return hmac.digest(secret.get_secret_value().encode(), signed_bytes, "sha256").hex()


def matches_any_signature(expected: str, candidates: Iterable[str]) -> bool:
    """Return whether one of `candidates` equals `expected`, comparing in constant time."""
    return any(hmac.compare_digest(expected.encode(), candidate.strip().encode()) for candidate in candidates)


def is_recent(timestamp: str, now: datetime) -> bool:
    """Return whether `timestamp`, in Unix seconds, is within MAX_CLOCK_SKEW_SECONDS of `now`."""
    try:
        return abs(float(timestamp) - now.timestamp()) <= MAX_CLOCK_SKEW_SECONDS
    except ValueError:
        return False

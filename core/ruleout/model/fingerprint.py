"""Stable identifiers derived from content."""

import json
from hashlib import blake2b


def compute_fingerprint(*parts: object) -> str:
    """Return a hex digest of the JSON-serializable `parts`. It is stored in keys, so the algorithm must not change."""
    return blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=12).hexdigest()

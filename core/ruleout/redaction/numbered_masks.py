"""Masks that tell values apart without holding anything derived from them."""

from urllib.parse import unquote


class NumberedMasks:
    """Numbers the distinct values in order of first appearance."""

    def __init__(self) -> None:
        self._number_by_value: dict[str, int] = {}

    def mask_value(self, value: str) -> str:
        """Return `[redacted:N]`. A `value` has the same N with and without percent-encoding."""
        number = self._number_by_value.setdefault(unquote(value), len(self._number_by_value) + 1)
        return f"[redacted:{number}]"

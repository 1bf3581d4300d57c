"""The port for refitting and versioning the scorer's weights, which callers handle as opaque JSON."""

from dataclasses import dataclass
from datetime import datetime
from typing import Protocol


@dataclass(frozen=True)
class StoredWeights:
    version: int
    created_at: datetime
    note: str
    weights_json: str | None
    """None means the default weights of the running release."""


@dataclass(frozen=True)
class FittedWeights:
    weights_json: str
    is_improvement: bool
    """Whether they beat the active weights in cross-validation."""
    summary: str


class Calibrator(Protocol):
    async def list_versions(self) -> list[StoredWeights]:
        """Return the stored versions, newest first."""

    async def fit_weights(self) -> FittedWeights:
        """Fit weights to the confirmed incidents. Raise InputError if there are too few."""

    async def add_version(self, weights_json: str | None, note: str) -> int:
        """Activate `weights_json` and return its version. Raise ConflictError if another was added concurrently."""

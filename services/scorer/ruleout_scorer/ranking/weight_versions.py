"""Versions of the weights that a team fitted to its incidents. All are retained, and the newest is active."""

from datetime import datetime

from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.ports.document_store import DocumentStore, Record
from ruleout_scorer.ranking.weights import Weights

WEIGHTS_COLLECTION = "weights"
ACTIVE_VERSION_KEY = "in-force"
"""Key of a copy of the newest version, which is the only record that the scorer reads."""
MAX_LISTED_VERSION_COUNT = 1000


class WeightVersion(FrozenModel):
    number: int
    at: UtcDatetime
    weights: Weights | None
    """None means the default weights of the running release."""
    note: str


class WeightVersionRepository:
    def __init__(self, records: DocumentStore, default_weights: Weights, *, pinned: bool = False) -> None:
        """Create the repository. If `pinned`, `default_weights` came from the user, and no version overrides them."""
        self._records, self.default_weights, self._pinned = records, default_weights, pinned

    async def get_active_weights(self) -> Weights:
        """Return the active weights. A term that the stored version lacks gets its default weight."""
        record = None if self._pinned else await self._records.get(WEIGHTS_COLLECTION, ACTIVE_VERSION_KEY)
        fitted_weights = WeightVersion.model_validate_json(record.body).weights if record else None
        return (
            fitted_weights.model_copy(update={"terms": self.default_weights.terms | fitted_weights.terms})
            if fitted_weights
            else self.default_weights
        )

    async def list_versions(self) -> list[WeightVersion]:
        """Return the versions, newest first."""
        records = await self._records.find(WEIGHTS_COLLECTION, MAX_LISTED_VERSION_COUNT)
        versions = {
            version.number: version
            for version in (WeightVersion.model_validate_json(record.body) for record in records)
        }
        return [versions[number] for number in sorted(versions, reverse=True)]

    async def add_version(self, weights: Weights | None, note: str, at: datetime) -> WeightVersion:
        """Store `weights` as the active version. Raise ConflictError if another version was added concurrently."""
        active_record = await self._records.get(WEIGHTS_COLLECTION, ACTIVE_VERSION_KEY)
        if active_record and not await self._records.get(WEIGHTS_COLLECTION, str(active_record.version)):
            await self._records.put(
                WEIGHTS_COLLECTION, Record(str(active_record.version), 1, active_record.at, active_record.body)
            )
        version = WeightVersion(
            number=active_record.version + 1 if active_record else 1, at=at, weights=weights, note=note
        )
        await self._records.put(
            WEIGHTS_COLLECTION, Record(ACTIVE_VERSION_KEY, version.number, at, version.model_dump_json())
        )
        return version

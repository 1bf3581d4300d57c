"""The size and growth of what is stored."""

from ruleout.model.base import FrozenModel

GROWTH_WINDOW_DAYS = 7


class StorageUsage(FrozenModel):
    database_bytes: int
    """Event logs, results and records."""
    data_bytes: int
    """Uploaded and fetched tables."""
    cache_bytes: int
    growth_bytes_per_day: int
    """The mean over GROWTH_WINDOW_DAYS of what was added to the database and the data."""

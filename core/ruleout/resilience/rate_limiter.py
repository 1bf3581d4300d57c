"""A token-bucket rate limiter."""

from collections import defaultdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiolimiter import AsyncLimiter


class RateLimiter:
    """Allows `burst` calls at once and `per_second` on average, for each key.

    Buckets are never evicted, so the keys must come from a bounded set.
    """

    def __init__(self, per_second: float, burst: float) -> None:
        self._buckets = defaultdict[str, "AsyncLimiter"](lambda: _create_bucket(per_second, burst))

    async def acquire(self, key: str = "") -> None:
        """Wait until the bucket of `key` has a token, and take it."""
        await self._buckets[key].acquire()

    async def try_acquire(self, key: str = "") -> bool:
        """Take a token from the bucket of `key` without waiting, and return whether there was one."""
        if not self._buckets[key].has_capacity():
            return False
        await self.acquire(key)
        return True


def _create_bucket(per_second: float, burst: float) -> "AsyncLimiter":
    from aiolimiter import AsyncLimiter  # noqa: PLC0415  (slow to import, and a command is never rate limited)

    return AsyncLimiter(burst, burst / per_second)

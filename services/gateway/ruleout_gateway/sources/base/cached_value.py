"""A TTL cache for slowly changing source metadata, such as label names."""

import math
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import Any, Generic, TypeVar

from ruleout.resilience.single_flight import SingleFlight
from ruleout_gateway.sources.base.query_context import QueryContext

TTL_SECONDS = 300

ValueT = TypeVar("ValueT")


class CachedValue(Generic[ValueT]):
    def __init__(self, load: Callable[[QueryContext], Coroutine[Any, Any, ValueT]]) -> None:
        self._load = load
        # A load uses the request budget and timeout of one query, so its failure must not reach another.
        self._loads = SingleFlight[ValueT](result_ttl_seconds=math.inf, max_result_count=1, share_failures=False)
        self._window_end: datetime | None = None

    async def get(self, context: QueryContext) -> ValueT:
        """Return the value, reloading it if it is for a window that ends over `TTL_SECONDS` from that of `context`."""
        if self._window_end is None or abs((context.window.end - self._window_end).total_seconds()) > TTL_SECONDS:
            self._window_end = context.window.end
        return await self._loads.run(self._window_end, lambda: self._load(context))

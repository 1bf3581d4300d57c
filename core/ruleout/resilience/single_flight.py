"""Coalesces concurrent calls that have the same key into one task, and optionally caches its result."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Hashable
from functools import partial
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

ResultT = TypeVar("ResultT")


class SingleFlight(Generic[ResultT]):
    def __init__(
        self, result_ttl_seconds: float = 0, max_result_count: float = math.inf, share_failures: bool = True
    ) -> None:
        """Reuse a successful result for `result_ttl_seconds`, which may be `math.inf`. Failures are never cached.

        Beyond `max_result_count`, the least recently used result is evicted.

        With `share_failures`, a task outlives a cancelled caller and all its callers receive its error. Without it,
        the task's error and cancellation belong to the caller that started it, and the next caller runs its own.
        """
        self._result_ttl_seconds = result_ttl_seconds
        self._share_failures = share_failures
        self._running_tasks: dict[Hashable, asyncio.Task[ResultT]] = {}
        self._succeeded_tasks = LRUCache[Hashable, asyncio.Task[ResultT]](max_result_count)

    async def run(self, key: Hashable, operation: Callable[[], Coroutine[Any, Any, ResultT]]) -> ResultT:
        """Return the result of the running or cached task for `key`, or else of a new task that runs `operation`."""
        while task := self._running_tasks.get(key) or self._succeeded_tasks.get(key):
            if self._share_failures or _has_succeeded(task):
                return await asyncio.shield(task)
            await asyncio.wait([task])
            if _has_succeeded(task):
                return task.result()
        task = self._running_tasks[key] = asyncio.create_task(operation())
        task.add_done_callback(partial(self._finish_task, key))
        return await (asyncio.shield(task) if self._share_failures else task)

    def get_result(self, key: Hashable) -> ResultT | None:
        """Return the cached result for `key`, if there is one."""
        task = self._succeeded_tasks.get(key)
        return task.result() if task else None

    def evict_result(self, key: Hashable) -> None:
        """Remove the cached result for `key`, if there is one. A running task is not affected."""
        self._succeeded_tasks.pop(key, None)

    async def cancel_all(self) -> None:
        """Cancel the running tasks and wait for them to end."""
        tasks = list(self._running_tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _finish_task(self, key: Hashable, task: asyncio.Task[ResultT]) -> None:
        del self._running_tasks[key]
        if not _has_succeeded(task) or not self._result_ttl_seconds:
            return
        self._succeeded_tasks[key] = task
        if math.isfinite(self._result_ttl_seconds):
            # A timer frees a large result on time; a TTLCache would hold it until the next call.
            task.get_loop().call_later(self._result_ttl_seconds, self._expire_result, key, task)

    def _expire_result(self, key: Hashable, task: asyncio.Task[ResultT]) -> None:
        if self._succeeded_tasks.get(key) is task:
            self.evict_result(key)


def _has_succeeded(task: asyncio.Task[ResultT]) -> bool:
    return task.done() and not task.cancelled() and task.exception() is None

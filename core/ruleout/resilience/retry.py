"""Retries with exponential backoff."""

import math
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

ErrorT = TypeVar("ErrorT", bound=Exception)
ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class RetryPolicy(Generic[ErrorT]):
    """Decides which errors are retried, and after what delay."""

    error_type: type[ErrorT]
    is_retryable: Callable[[ErrorT], bool]
    get_retry_after: Callable[[ErrorT], float | None]
    """Returns the delay in seconds that the server requested. It replaces the backoff."""
    initial_delay_seconds: float
    """The backoff before the first retry. It doubles with each retry."""
    max_delay_seconds: float = math.inf
    """If the next delay would be longer, the error is raised instead."""
    jitter: float = 0
    """The largest random deviation from the backoff, as a fraction of it."""

    async def run(self, operation: Callable[[], Awaitable[ResultT]], max_retries: int) -> ResultT:
        """Return the result of `operation`, or raise its last error after at most `max_retries` retries."""
        has_no_attempts_left = stop_after_attempt(max_retries + 1)
        attempts = AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, self.error_type) and self.is_retryable(error)),
            wait=self._compute_delay,
            stop=lambda state: has_no_attempts_left(state) or state.upcoming_sleep > self.max_delay_seconds,
            reraise=True,
        )

        # tenacity awaits only coroutine functions, and `operation` may be a lambda that returns an awaitable.
        async def run_attempt() -> ResultT:
            return await operation()

        return await attempts(run_attempt)

    def _compute_delay(self, state: RetryCallState) -> float:
        assert state.outcome is not None
        retry_after_seconds = self.get_retry_after(cast(ErrorT, state.outcome.exception()))
        if retry_after_seconds is not None:
            return retry_after_seconds
        backoff_seconds = self.initial_delay_seconds * 2.0 ** (state.attempt_number - 1)
        return backoff_seconds * random.uniform(1 - self.jitter, 1 + self.jitter)

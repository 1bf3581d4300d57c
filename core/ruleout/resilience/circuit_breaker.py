"""A circuit breaker, which tells its caller to skip a dependency that keeps failing."""

import math
import time
from collections.abc import Callable


class CircuitBreaker:
    """Opens for `cooldown_seconds` after `failure_threshold` consecutive failures. `clock` returns seconds.

    The end of a cooldown does not reset the count, so one more failure opens the circuit again.
    """

    def __init__(
        self, failure_threshold: int, cooldown_seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._failure_threshold = failure_threshold
        self._cooldown_seconds = cooldown_seconds
        self._clock = clock
        self._failure_count = 0
        self._open_until = -math.inf
        self.reason = ""
        """The `reason` of the failure that last opened the circuit."""

    @property
    def is_open(self) -> bool:
        return self._clock() < self._open_until

    def record_success(self) -> None:
        """Reset the failure count. A cooldown continues, because the call may have started before it."""
        self._failure_count = 0

    def record_failure(self, reason: str = "", open_for_seconds: float | None = None) -> None:
        """Count a failure. With `open_for_seconds`, open the circuit for that time even below the threshold."""
        self._failure_count += 1
        if open_for_seconds is None and self._failure_count >= self._failure_threshold:
            open_for_seconds = self._cooldown_seconds
        if open_for_seconds is not None:
            self._open_until = self._clock() + open_for_seconds
            self.reason = reason

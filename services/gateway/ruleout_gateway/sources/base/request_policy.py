"""Retries, circuit breaking, rate limits and timeouts that protect an overloaded backend."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ruleout.ports.tools import QueryStatus
from ruleout.resilience.circuit_breaker import CircuitBreaker
from ruleout.resilience.rate_limiter import RateLimiter
from ruleout.resilience.retry import RetryPolicy
from ruleout.telemetry.metrics import FAILED, OK, SOURCE_CALLS, SOURCE_SECONDS, initialize_counter, measure_call
from ruleout.telemetry.spans import start_client_span
from ruleout_gateway.sources.base.errors import OutageError, SourceError, TransientError
from ruleout_gateway.sources.base.query_context import RequestBudget
from ruleout_gateway.sources.base.settings import SourceSettings

CIRCUIT_FAILURE_THRESHOLD = 5
COOLDOWN_SECONDS = 30.0
INITIAL_BACKOFF_SECONDS = 0.1
MAX_WAIT_SECONDS = 3.0
"""If a source requests a longer delay, the circuit opens for that time and the request fails without a retry."""
MAX_COOLDOWN_SECONDS = 3600.0
BURST_SECONDS = 3.0
OUTCOME_DENIED, OUTCOME_REJECTED = "denied", "refused"
"""Metric outcomes of a request that the source rejected, for its credentials or for its content."""

ResultT = TypeVar("ResultT")

_RETRY_POLICY = RetryPolicy(
    TransientError,
    is_retryable=lambda error: _get_requested_cooldown(error) is None,
    get_retry_after=lambda error: error.retry_after_seconds or None,
    initial_delay_seconds=INITIAL_BACKOFF_SECONDS,
    jitter=0.5,
)


class RequestPolicy:
    """Applies the budget, circuit breaker, concurrency limit, rate limit and timeout to each request to one source."""

    def __init__(self, source_name: str, settings: SourceSettings, clock: Callable[[], float] = time.monotonic) -> None:
        self._source_name, self._settings = source_name, settings
        initialize_counter(SOURCE_CALLS, (OK, FAILED, OUTCOME_DENIED, OUTCOME_REJECTED), source=source_name)
        self._semaphore = asyncio.Semaphore(settings.max_concurrent_requests)
        self._rate_limiter = RateLimiter(settings.per_second, burst=1 + settings.per_second * BURST_SECONDS)
        self._circuit_breaker = CircuitBreaker(CIRCUIT_FAILURE_THRESHOLD, COOLDOWN_SECONDS, clock)

    async def execute(self, budget: RequestBudget, request: Callable[[], Awaitable[ResultT]]) -> ResultT:
        """Return the result of `request`, retrying after a `TransientError`. Each attempt consumes `budget`."""
        return await _RETRY_POLICY.run(lambda: self._execute_once(budget, request), self._settings.retries)

    async def _execute_once(self, budget: RequestBudget, request: Callable[[], Awaitable[ResultT]]) -> ResultT:
        async with self._semaphore:
            if self._circuit_breaker.is_open:
                raise OutageError(self._circuit_breaker.reason)
            budget.consume_request()
            await self._rate_limiter.acquire()
            try:
                result = await self._execute_with_timeout(request)
            except OutageError as error:
                self._circuit_breaker.record_failure(str(error), _get_requested_cooldown(error))
                raise
            except SourceError:
                # A source that rejects a request is available.
                self._circuit_breaker.record_success()
                raise
        self._circuit_breaker.record_success()
        return result

    async def _execute_with_timeout(self, request: Callable[[], Awaitable[ResultT]]) -> ResultT:
        span = start_client_span(f"source {self._source_name}", {"ruleout.source": self._source_name})
        with span, measure_call(SOURCE_CALLS, SOURCE_SECONDS, source=self._source_name) as metric_labels:
            try:
                async with asyncio.timeout(self._settings.timeout):
                    return await request()
            except TimeoutError:
                # Not retried, since the source may still be processing the request.
                raise OutageError(f"no answer within {self._settings.timeout:g} s") from None
            except SourceError as error:
                if error.query_status is QueryStatus.DENIED:
                    metric_labels["outcome"] = OUTCOME_DENIED
                elif not isinstance(error, OutageError):
                    metric_labels["outcome"] = OUTCOME_REJECTED
                raise


def _get_requested_cooldown(error: OutageError) -> float | None:
    """Return the delay in seconds that `error` requests, if it exceeds `MAX_WAIT_SECONDS`."""
    retry_after_seconds = (error.retry_after_seconds or 0) if isinstance(error, TransientError) else 0
    return min(retry_after_seconds, MAX_COOLDOWN_SECONDS) if retry_after_seconds > MAX_WAIT_SECONDS else None

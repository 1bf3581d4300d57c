"""The request budgets and timed-out sources of one investigation."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from ruleout.config.query import QuerySettings
from ruleout.errors import UnavailableError
from ruleout_gateway.sources.base.errors import OutageError, SourceError
from ruleout_gateway.sources.base.query_context import QueryContext, RequestBudget

logger = logging.getLogger(__name__)

ResultT = TypeVar("ResultT")


class QuerySession:
    def __init__(self, query_settings: QuerySettings) -> None:
        self._timeout_seconds = query_settings.timeout_seconds
        self.budgets: dict[str, RequestBudget] = defaultdict(lambda: RequestBudget(query_settings.budget))
        self._timed_out_sources: set[str] = set()
        """Names instead of errors, since an error's traceback would keep every query's tables alive."""

    async def run_query(
        self, context: QueryContext, fetch: Callable[[QueryContext], Awaitable[ResultT]]
    ) -> ResultT | None:
        """Return the result of `fetch`. On a failure of the source, record it in `context` and return None.

        Raise UnavailableError if Ruleout's own store is down, so that the query is repeated after the outage.
        """
        with context.capture_failure():
            if context.source in self._timed_out_sources:
                raise self._build_timeout_error()
            try:
                async with asyncio.timeout(self._timeout_seconds):
                    return await fetch(context)
            except TimeoutError:
                self._timed_out_sources.add(context.source)
                raise self._build_timeout_error() from None
            except (SourceError, UnavailableError):
                raise
            except Exception as error:  # noqa: BLE001 - one source must not fail the others
                # Omit the exception's message, which may quote the response.
                logger.error("Reading %s from %s failed with %s", context.subject, context.source, type(error).__name__)
                raise SourceError(f"its answer was not understood ({type(error).__name__})") from None
        return None

    def _build_timeout_error(self) -> OutageError:
        return OutageError(f"not done within {self._timeout_seconds:g} s (looking.patience)")


async def gather_or_cancel(*coroutines: Coroutine[Any, Any, ResultT]) -> list[ResultT]:
    """Like `asyncio.gather`, but cancel the others on the first failure, so that no request outlives its query."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(coroutine) for coroutine in coroutines]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]

"""Retry with a shorter time range when a source rejects a long one."""

import re
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow

MAX_HALVING_COUNT = 4
_RANGE_TOO_LONG_PATTERN = re.compile(
    r"(?i)(range|length|duration|resolution).*(exceed|limit|too l|max)|exceed.*(range|resolution)"
)
_WARNING_PREFIX = "refused a longer range, so this covers only "

ResultT = TypeVar("ResultT")


async def retry_with_shorter_range(context: QueryContext, request: Callable[[], Awaitable[ResultT]]) -> ResultT:
    """Halve `context.window` until the source accepts `request`, which reads it. The alert time stays in the window."""
    for _ in range(MAX_HALVING_COUNT):
        attempted_window = context.window
        try:
            return await request()
        except SourceError as error:
            if error.status not in (400, 413, 422) or not _RANGE_TOO_LONG_PATTERN.search(str(error)):
                raise
        if context.window == attempted_window:
            duration = timedelta(seconds=attempted_window.duration_seconds / 2)
            end = min(attempted_window.end, context.alert_time + duration / 4)
            context.window = TimeWindow(end - duration, end)
            context.warnings = [
                *(warning for warning in context.warnings if not warning.startswith(_WARNING_PREFIX)),
                f"{_WARNING_PREFIX}{context.window}",
            ]
    return await request()

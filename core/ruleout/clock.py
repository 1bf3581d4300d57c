"""Time units, and the clock type, which is injected so that tests can control time."""

from collections.abc import Callable
from datetime import UTC, datetime

SECONDS_PER_WEEK = 7 * 86_400

Clock = Callable[[], datetime]


def get_utc_now() -> datetime:
    return datetime.now(UTC)

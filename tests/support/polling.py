"""Wait for a condition by polling it."""

import asyncio
import time

TIMEOUT_SECONDS = 240
POLL_INTERVAL_SECONDS = 0.1
"""Synchronous conditions often send a request or list processes; asynchronous tests only read memory."""
ASYNC_POLL_INTERVAL_SECONDS = 0.02


def wait_until(condition, timeout_seconds=TIMEOUT_SECONDS):
    """Poll `condition` and return its first truthy result. Raise AssertionError after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition is still false after {timeout_seconds} s"
        time.sleep(POLL_INTERVAL_SECONDS)
    return result


async def async_wait_until(condition, timeout_seconds=TIMEOUT_SECONDS):
    """Poll `condition` as `wait_until` does, without blocking the event loop."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition is still false after {timeout_seconds} s"
        await asyncio.sleep(ASYNC_POLL_INTERVAL_SECONDS)
    return result

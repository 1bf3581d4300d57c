"""Cancel tasks that can lose a cancellation."""

import asyncio
from collections.abc import Collection

RECANCEL_INTERVAL_SECONDS = 3.0


async def cancel_tasks(tasks: Collection[asyncio.Task[None]]) -> None:
    """Cancel `tasks` until all have ended, and discard their errors.

    On Python 3.11, `asyncio.wait_for` drops a cancellation that coincides with its result. The NATS client uses it for
    every request, so a polling loop that is cancelled only once may run forever.
    """
    while pending_tasks := [task for task in tasks if not task.done()]:
        for task in pending_tasks:
            task.cancel()
        await asyncio.wait(pending_tasks, timeout=RECANCEL_INTERVAL_SECONDS)
    await asyncio.gather(*tasks, return_exceptions=True)

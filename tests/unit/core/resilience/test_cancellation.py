import asyncio
from contextlib import suppress

from ruleout.resilience import cancellation


async def test_task_that_loses_a_cancellation_is_cancelled_again(monkeypatch):
    async def ignore_first_cancellation():
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        await asyncio.Future()

    monkeypatch.setattr(cancellation, "RECANCEL_INTERVAL_SECONDS", 0.01)
    task = asyncio.create_task(ignore_first_cancellation())
    await asyncio.sleep(0)

    await asyncio.wait_for(cancellation.cancel_tasks([task]), 60)

    assert task.cancelled()

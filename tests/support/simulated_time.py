"""An event loop whose clock advances to the next timer instead of waiting for it."""

import asyncio
import selectors

MIN_STEP_SECONDS = 1e-6
"""Time passes in every iteration, as on a real clock; otherwise a rounding error could reschedule a timer forever."""


class _SimulatedTimeSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "deadlock: every task is waiting and no timer is scheduled"
        self.now += max(timeout, MIN_STEP_SECONDS)
        return super().select(0)


class _SimulatedTimeLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._time_selector = _SimulatedTimeSelector()
        super().__init__(self._time_selector)

    def time(self):
        return self._time_selector.now


def run_in_simulated_time(coroutine):
    """Return the result of `coroutine`, which must use no sockets or threads. The loop's clock starts at 0."""
    with asyncio.Runner(loop_factory=_SimulatedTimeLoop) as runner:
        return runner.run(coroutine)

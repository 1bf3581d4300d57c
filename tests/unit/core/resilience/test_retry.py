import asyncio
from dataclasses import dataclass, replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.resilience.retry import RetryPolicy
from tests.support.simulated_time import run_in_simulated_time


@dataclass(eq=False)
class ServerError(Exception):
    is_retryable: bool = True
    retry_after: float | None = None


POLICY = RetryPolicy(
    ServerError,
    is_retryable=lambda error: error.is_retryable,
    get_retry_after=lambda error: error.retry_after,
    initial_delay_seconds=1,
    max_delay_seconds=8,
)


def run_policy(policy, errors, max_retries):
    """Return the result or error of an operation that first raises `errors`, and the delays between its attempts."""
    attempt_times = []

    async def run_operation():
        attempt_times.append(asyncio.get_running_loop().time())
        if len(attempt_times) <= len(errors):
            raise errors[len(attempt_times) - 1]
        return "result"

    async def capture_outcome():
        (outcome,) = await asyncio.gather(policy.run(lambda: run_operation(), max_retries), return_exceptions=True)
        return outcome

    outcome = run_in_simulated_time(capture_outcome())
    return outcome, [later - earlier for earlier, later in pairwise(attempt_times)]


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 4), st.lists(st.builds(ServerError, retry_after=st.sampled_from([None, 0, 3, 8])), max_size=6))
def test_delay_is_retry_after_or_exponential_backoff(max_retries, errors):
    outcome, delays = run_policy(POLICY, errors, max_retries)
    assert outcome == ("result" if len(errors) <= max_retries else errors[max_retries])
    expected = [2**index if error.retry_after is None else error.retry_after for index, error in enumerate(errors)]
    assert delays == pytest.approx(expected[:max_retries], abs=1e-3)


@pytest.mark.parametrize("error", [ServerError(is_retryable=False), ServerError(retry_after=9), ValueError()])
def test_permanent_error_or_long_retry_after_is_raised_immediately(error):
    assert run_policy(POLICY, [error], max_retries=3) == (error, [])


def test_backoff_above_max_delay_ends_retries():
    errors = [ServerError() for _ in range(10)]
    assert run_policy(POLICY, errors, max_retries=10) == (errors[4], pytest.approx([1, 2, 4, 8], abs=1e-3))


@pytest.mark.parametrize(("select_bound", "expected"), [(min, [0.5, 1, 3]), (max, [1.5, 3, 3])])
def test_jitter_applies_to_backoff_but_not_to_retry_after(monkeypatch, select_bound, expected):
    monkeypatch.setattr("random.uniform", select_bound)
    _, delays = run_policy(replace(POLICY, jitter=0.5), [ServerError(), ServerError(), ServerError(retry_after=3)], 3)
    assert delays == pytest.approx(expected, abs=1e-3)


def test_cancellation_is_not_retried():
    outcome, delays = run_policy(POLICY, [asyncio.CancelledError()], max_retries=3)
    assert (type(outcome), delays) == (asyncio.CancelledError, [])

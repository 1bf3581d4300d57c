import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.resilience.rate_limiter import RateLimiter
from tests.support.simulated_time import run_in_simulated_time

RATES = st.sampled_from([0.25, 1, 4])
BURSTS = st.integers(1, 5)


async def try_acquire_after_delays(limiter, calls):
    results = []
    for delay_seconds, key in calls:
        await asyncio.sleep(delay_seconds)
        results.append(await limiter.try_acquire(key))
    return results


def test_bucket_refills_up_to_burst():
    calls = [(delay_seconds, "a") for delay_seconds in (0, 0, 0, 1, 98, 0, 0)]
    results = run_in_simulated_time(try_acquire_after_delays(RateLimiter(per_second=1, burst=2), calls))
    assert results == [True, True, False, True, True, True, False]


@settings(derandomize=True, deadline=None)
@given(RATES, BURSTS, st.lists(st.tuples(st.sampled_from([0, 0.25, 1, 60]), st.sampled_from("ab")), max_size=40))
def test_each_key_has_its_own_token_bucket(per_second, burst, calls):
    token_counts, expected = {"a": burst, "b": burst}, []
    for delay_seconds, key in calls:
        token_counts = {name: min(burst, count + delay_seconds * per_second) for name, count in token_counts.items()}
        expected.append(token_counts[key] >= 1)
        token_counts[key] -= expected[-1]
    assert run_in_simulated_time(try_acquire_after_delays(RateLimiter(per_second, burst), calls)) == expected


@settings(derandomize=True, deadline=None)
@given(RATES, BURSTS, st.integers(1, 20))
def test_callers_beyond_burst_proceed_in_order_at_rate(per_second, burst, caller_count):
    limiter = RateLimiter(per_second, burst)

    async def measure_acquire_time():
        await limiter.acquire()
        return asyncio.get_running_loop().time()

    async def run_callers():
        return await asyncio.gather(*(measure_acquire_time() for _ in range(caller_count)))

    expected = [max(0, index + 1 - burst) / per_second for index in range(caller_count)]
    assert run_in_simulated_time(run_callers()) == pytest.approx(expected, abs=1e-3)

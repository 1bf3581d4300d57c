import asyncio
import math
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.resilience.single_flight import SingleFlight
from tests.support.simulated_time import run_in_simulated_time

DURATION_SECONDS = 2.25
"""Not a whole number, so that no operation ends or expires at the same time as a call."""


async def run_operation(value, should_fail=False):
    await asyncio.sleep(DURATION_SECONDS)
    if should_fail:
        raise ValueError(value)
    return value


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from([0, 3, math.inf]),
    st.lists(st.tuples(st.integers(0, 4), st.sampled_from("ab"), st.booleans()), max_size=20),
)
def test_call_shares_running_operation_or_unexpired_result(ttl_seconds, calls):
    now, operations_by_key, expected = 0, {}, []
    for index, (delay_seconds, key, should_fail) in enumerate(calls):
        now += delay_seconds
        if key not in operations_by_key or now > operations_by_key[key][0]:
            expiry_time = now + DURATION_SECONDS + (0 if should_fail else ttl_seconds)
            operations_by_key[key] = expiry_time, repr(ValueError(index) if should_fail else index)
        expected.append(operations_by_key[key][1])

    async def run_calls():
        single_flight, tasks = SingleFlight(ttl_seconds), []
        for index, (delay_seconds, key, should_fail) in enumerate(calls):
            await asyncio.sleep(delay_seconds)
            tasks.append(asyncio.create_task(single_flight.run(key, partial(run_operation, index, should_fail))))
        return await asyncio.gather(*tasks, return_exceptions=True)

    assert list(map(repr, run_in_simulated_time(run_calls()))) == expected


@settings(derandomize=True, deadline=None)
@given(st.lists(st.booleans(), max_size=8))
def test_unshared_failure_reaches_only_its_caller(failure_flags):
    async def run_calls():
        single_flight = SingleFlight(share_failures=False)
        operations = (partial(run_operation, index, should_fail) for index, should_fail in enumerate(failure_flags))
        return await asyncio.gather(*map(partial(single_flight.run, "key"), operations), return_exceptions=True)

    first_success = [*failure_flags, False].index(False)
    expected = [ValueError(index) if index < first_success else first_success for index in range(len(failure_flags))]
    assert repr(run_in_simulated_time(run_calls())) == repr(expected)


@pytest.mark.parametrize(("share_failures", "expected"), [(True, "first"), (False, "second")])
def test_cancelling_first_caller_does_not_cancel_second(share_failures, expected):
    async def run_calls():
        single_flight = SingleFlight(share_failures=share_failures)
        first_call = asyncio.create_task(single_flight.run("key", partial(run_operation, "first")))
        second_call = asyncio.create_task(single_flight.run("key", partial(run_operation, "second")))
        await asyncio.sleep(1)
        first_call.cancel()
        return await second_call

    assert run_in_simulated_time(run_calls()) == expected


async def test_cancel_all_cancels_running_operation_and_caches_nothing():
    single_flight = SingleFlight(math.inf)
    call = asyncio.create_task(single_flight.run("key", asyncio.Event().wait))
    await asyncio.sleep(0)
    await single_flight.cancel_all()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert await single_flight.run("key", partial(asyncio.sleep, 0, "new")) == "new"


async def test_least_recently_used_or_evicted_result_is_removed():
    single_flight = SingleFlight(math.inf, max_result_count=2)
    for index, key in enumerate("abac"):
        await single_flight.run(key, partial(asyncio.sleep, 0, index))
    assert [single_flight.get_result(key) for key in "abc"] == [0, None, 3]
    single_flight.evict_result("a")
    assert [single_flight.get_result(key) for key in "abc"] == [None, None, 3]

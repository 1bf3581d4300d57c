from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.resilience.circuit_breaker import CircuitBreaker

COOLDOWN_SECONDS = 30


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 4), st.lists(st.tuples(st.sampled_from([0, 1, 15, 29, 30]), st.booleans()), max_size=30))
def test_circuit_is_open_exactly_during_cooldown_after_consecutive_failures(threshold, calls):
    now, history = 0, []
    breaker = CircuitBreaker(threshold, COOLDOWN_SECONDS, lambda: now)
    for elapsed_seconds, has_failed in calls:
        now += elapsed_seconds
        history.append((now, has_failed))
        if has_failed:
            breaker.record_failure()
        else:
            breaker.record_success()
        windows = (history[start : start + threshold] for start in range(len(history) - threshold + 1))
        opening_times = [window[-1][0] for window in windows if all(failed for _, failed in window)]
        assert breaker.is_open == any(now - time < COOLDOWN_SECONDS for time in opening_times)


def test_requested_duration_opens_circuit_below_threshold():
    now = 0
    breaker = CircuitBreaker(5, COOLDOWN_SECONDS, lambda: now)
    breaker.record_failure("HTTP 429", open_for_seconds=600)
    breaker.record_failure("HTTP 503")
    now = 599
    assert (breaker.is_open, breaker.reason) == (True, "HTTP 429")
    now = 600
    assert not breaker.is_open

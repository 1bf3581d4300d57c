import polars as pl
import pytest

from ruleout.model.incident import DataKind
from ruleout.tables import SCHEMAS
from ruleout_agents.features.metrics.series import build_series_matrix
from tests.support.incident_builder import (
    BASELINE_STEPS,
    INCIDENT_STEPS,
    IncidentBuilder,
    build_step_values,
    from_onset,
)

OLD_START_TIME, NEW_START_TIME = from_onset(-86400).timestamp(), from_onset(-5).timestamp()


def add_version_change(builder, metric):
    builder.add_series("cart", f'{metric}{{version="1.0"}}', build_step_values(1, None))
    builder.add_series("cart", f'{metric}{{version="1.1"}}', build_step_values(None, 1))


def test_rolling_release_is_detected_from_version_label(investigate):
    builder = IncidentBuilder(failures={"cart": 6})
    add_version_change(builder, "cart_build_info")
    for instance in ("cart-1", "cart-2", "cart-3"):
        builder.add_series(
            "cart", "process_start_time_seconds", build_step_values(OLD_START_TIME, NEW_START_TIME), instance
        )

    cause = investigate(builder).root_cause

    assert (cause.key, cause.trigger.kind) == (("cart", "bad_release"), "release")
    assert "1.0 → 1.1" in cause.trigger.summary


@pytest.mark.parametrize("metric", ["cart_exporter_build_info", "probe_tls_version_info"])
def test_version_of_exporter_or_protocol_is_not_release(investigate, metric):
    builder = IncidentBuilder(failures={"cart": 6})
    add_version_change(builder, metric)
    cause = investigate(builder).root_cause
    assert (cause.key, cause.trigger) == (("cart", "code_error"), None)


@pytest.mark.parametrize(("reload_interval_steps", "expected_kind"), [(BASELINE_STEPS, "reload"), (5, None)])
def test_reload_is_change_unless_routine(investigate, reload_interval_steps, expected_kind):
    builder = IncidentBuilder(failures={"cart": 6})
    values = [OLD_START_TIME + step // reload_interval_steps for step in range(BASELINE_STEPS + INCIDENT_STEPS)]
    builder.add_series("cart", "config_last_reload_success_timestamp_seconds", values)
    trigger = investigate(builder).root_cause.trigger
    assert (trigger and trigger.kind) == expected_kind


@pytest.mark.parametrize(("uptime_steps", "is_crash_loop"), [(INCIDENT_STEPS, False), (4, True)])
def test_only_repeated_start_times_are_crash_loop(investigate, uptime_steps, is_crash_loop):
    builder = IncidentBuilder(failures={"cart": 6})
    start_times = [NEW_START_TIME + 60 * (step // uptime_steps) for step in range(INCIDENT_STEPS)]
    builder.add_series("cart", "process_start_time_seconds", [OLD_START_TIME] * BASELINE_STEPS + start_times)

    result = investigate(builder)

    assert result.root_cause.component == "cart"
    assert (result.root_cause.mechanism == "crash_loop") == is_crash_loop
    assert not any(step.text.startswith("Roll back") for step in result.next_steps)


@pytest.mark.parametrize(
    ("metric", "value_after_decrease", "expected_reset_count"),
    [
        ("requests_total", 3, 1),
        ("requests_total", 180, 0),
        ("sessions_count", 180, 0),
        ("db_locks_count", 0, 0),
        ("db_connections_count", 3, 0),
    ],
)
def test_only_counter_that_falls_near_zero_is_reset(metric, value_after_decrease, expected_reset_count):
    builder = IncidentBuilder()
    builder.add_series(
        "cart", metric, [*range(0, 200, 10), *range(value_after_decrease, value_after_decrease + 99, 10)]
    )
    series = build_series_matrix(pl.DataFrame(builder.series, SCHEMAS[DataKind.METRICS], orient="row"), None)
    assert len(series.resets) == expected_reset_count

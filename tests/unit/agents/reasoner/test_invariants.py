from dataclasses import replace
from random import Random

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ruleout_scorer.verdict.validation import find_protocol_violations
from tests.support.incident_builder import IncidentBuilder, from_onset, run_investigation

PROPERTY_SETTINGS = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def build_random_incident(rng):
    builder = IncidentBuilder(seed=rng.randrange(1000))
    component = rng.choice(builder.components)
    match rng.randrange(3):
        case 0:
            builder.delays, builder.factors = {component: 200}, {(component, "cpu_cores"): rng.choice([1, 5])}
            builder.add_traces(own_ms={component: 200})
        case 1:
            builder.failures = {component: 8}
            builder.add_logs(component, "java.lang.IllegalStateException: entry {n}", range(0, 300, 7))
        case _:
            builder.add_traces(transit_ms={component: 100})
    builder.add_routine_logs("web", component)
    return builder


def rename_and_shuffle(directory, names, seed):
    for path in directory.iterdir():
        if path.suffix == ".json":
            path.write_text(path.read_text().replace('"web"', f'"{names["web"]}"'))
            continue
        table = pl.read_csv(path) if path.suffix == ".csv" else pl.read_parquet(path)
        table = table.with_columns(pl.col("^(component|caller|callee)$").replace(names)).sample(
            fraction=1, shuffle=True, seed=seed
        )
        table.write_csv(path) if path.suffix == ".csv" else table.write_parquet(path)
    return directory


@pytest.mark.parametrize("seed", range(12))
def test_ranking_is_independent_of_component_names_and_row_order(tmp_path, seed):
    rng = Random(seed)
    builder = build_random_incident(rng)
    names = {component: f"n{rng.getrandbits(24):06x}z" for component in builder.components}

    original_result = run_investigation(builder.write(tmp_path / "plain"), tmp_path / "data")
    renamed_result = run_investigation(
        rename_and_shuffle(builder.write(tmp_path / "disguised"), names, seed), tmp_path / "data"
    )

    def get_ranking(result, map_name):
        return {
            (map_name(suspect.component), suspect.mechanism): suspect.probability
            for suspect in result.suspects
            if suspect.probability > 0.002
        }

    assert original_result.suspects[0].probability > 0.5
    assert get_ranking(renamed_result, str) == pytest.approx(get_ranking(original_result, names.get), abs=0.002)


NAMES = st.sampled_from(["a", "b", "c"])
NUMBERS = st.floats() | st.sampled_from([0.0, 1.0, 100.0, 1e300])
SECONDS = st.integers(-600, 600)
IDS = st.sampled_from(["", "1", "2", "3", "4", None])


@settings(PROPERTY_SETTINGS, max_examples=120)
@given(
    calls=st.lists(st.tuples(NAMES, NAMES), max_size=5).map(lambda calls: [("a", "b"), *calls]),
    series=st.lists(
        st.tuples(
            NAMES,
            st.sampled_from(["cpu", "latency_p99", "errors_total", "success_rate", "up", "x", "mem"]),
            st.lists(NUMBERS, min_size=1, max_size=70),
        ),
        max_size=5,
    ),
    spans=st.lists(st.tuples(SECONDS, NAMES, IDS, IDS, st.floats(-5, 1e4), st.none() | st.booleans()), max_size=40),
    logs=st.lists(
        st.tuples(NAMES, st.sampled_from(["ok", "panic: boom", "timed out", "Server started"]), SECONDS, IDS),
        max_size=30,
    ),
    alert_offset=SECONDS,
)
def test_degenerate_data_yields_valid_verdict(tmp_path_factory, calls, series, spans, logs, alert_offset):
    """Cover NaN, infinities, constant and single-sample series, call cycles, and orphaned or cyclic spans."""
    builder = replace(IncidentBuilder(), calls=tuple(calls), service="a", alert_delay_seconds=alert_offset)
    for component, metric, values in series:
        builder.add_series(component, metric, values)
    builder.spans = [
        (from_onset(time), name, "op", "t", span, parent, duration_ms, error)
        for time, name, span, parent, duration_ms, error in spans
    ]
    for component, message, time, trace in logs:
        builder.add_logs(component, message, [time], None, trace)

    directory = tmp_path_factory.mktemp("case")
    result = run_investigation(builder.write(directory / "incident", metrics=False), directory / "data")

    assert find_protocol_violations(result) == []
    assert 3 <= len(result.hypotheses) <= 5
    assert result.uncertainty == pytest.approx(
        1 - sum(hypothesis.confidence for hypothesis in result.hypotheses), abs=1e-4
    )

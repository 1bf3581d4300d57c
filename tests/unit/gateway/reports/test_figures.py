from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.model.evidence import Chart, Evidence
from ruleout.model.verdict import Result
from ruleout_agents.model.charting import MAX_POINT_COUNT, SeriesReference, downsample_series
from ruleout_agents.model.time_buckets import TimeBuckets
from ruleout_gateway.reports.html.diagram import BOX_WIDTH, MAX_LINE_LENGTH, build_diagram
from ruleout_gateway.reports.html.plot import build_plot
from ruleout_scorer.verdict.call_subgraph import MAX_COMPONENT_COUNT
from tests.support.incident_builder import ONSET, IncidentBuilder, from_onset, run_investigation

property_settings = settings(derandomize=True, max_examples=60, deadline=None)
NAMES = st.sampled_from([*"abcdefgh", "x" * 17, "ts-admin-basic-info-service", "AWS::" * 20])


@property_settings
@given(st.sets(st.tuples(NAMES, NAMES).filter(lambda call: call[0] != call[1]), min_size=1, max_size=30))
def test_diagram_gives_each_service_distinct_position(calls):
    layout = build_diagram(Result(id="1", title="", status="concluded", created_at=ONSET, calls=sorted(calls)))

    assert {box.name for box in layout.boxes} == {name for call in calls for name in call}
    assert len({(box.x, box.y) for box in layout.boxes}) == len(layout.boxes)
    assert len(layout.arrows) == len(calls)
    assert all(
        box.x + BOX_WIDTH <= layout.width and max(map(len, box.lines)) <= MAX_LINE_LENGTH for box in layout.boxes
    )


@property_settings
@given(st.lists(st.floats(-1e15, 1e15), min_size=2, max_size=48), st.floats(-1e15, 1e15), st.integers(-99, 99))
def test_plot_coordinates_stay_within_bounds(values, baseline, onset):
    chart = Chart(points=tuple(enumerate(values)), baseline=baseline, onset=from_onset(onset))
    layout = build_plot(Evidence(id="E1", summary="", source="", query="", start=ONSET, chart=chart))

    coordinates = [float(coordinate) for point in layout.area.split() for coordinate in point.split(",")]
    assert all(0 <= coordinate <= 100 for coordinate in (*coordinates, layout.baseline_y, layout.onset_x))


@property_settings
@given(st.integers(4, 256), st.data())
def test_downsampling_preserves_step_edge_and_position(column_count, data):
    onset, times = data.draw(st.integers(1, column_count - 1)), 1000 + 15.0 * np.arange(column_count)
    buckets, values = (
        TimeBuckets(times, 15, np.arange(column_count), None),
        np.where(np.arange(column_count) < onset, 2.0, 9.0),
    )

    points = downsample_series(SeriesReference(buckets, values[None], 0), times[onset])

    assert len(points) <= MAX_POINT_COUNT
    assert all(value == (2 if time < 15 * onset else 9) for time, value in points)
    assert (15 * onset, 9) in points


def test_trigger_evidence_has_chart_with_baseline_and_onset(tmp_path):
    builder = IncidentBuilder(delays={"index": 300}, factors={("index", "cpu_cores"): 6})
    result = run_investigation(builder.write(tmp_path / "incident"), tmp_path / "data")

    chart = next(item.chart for item in result.evidence if item.id == result.top_hypothesis.evidence_for[0])

    assert chart.onset == ONSET
    assert (chart.baseline, chart.points[0][1], chart.points[-1][1]) == pytest.approx((0.3, 0.3, 1.8), rel=0.15)


def test_diagram_of_large_system_aligns_causal_path_vertically(tmp_path):
    path = ["web", "z1", "z2", "z3"]
    calls = (*pairwise(path), *((path[number % 4], f"a{number}") for number in range(42)))
    builder = IncidentBuilder(calls, delays={"z3": 900}, factors={("z3", "cpu_cores"): 6})

    layout = build_diagram(run_investigation(builder.write(tmp_path / "incident"), tmp_path / "data"))

    boxes = [next(box for box in layout.boxes if box.name == name) for name in path]
    assert len(path) < len(layout.boxes) <= MAX_COMPONENT_COUNT
    assert all(upper.x == lower.x and upper.y < lower.y for upper, lower in pairwise(boxes))
    assert (sum(arrow.causal for arrow in layout.arrows), boxes[0].alerted, boxes[-1].role) == (3, True, "cause")

"""S37: an unused key of `incident.json` and a likely time zone error are reported with the verdict."""

import json
from datetime import timedelta

import pytest

from tests.support.incident_builder import IncidentBuilder, from_onset, run_investigation


def get_warnings(result):
    return [text for text in result.blind_spots if text.startswith("Warning: ")]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"service_name": "a"}', "the key 'service_name' is not used; the nearest valid one is service"),
        ('{"start_time": 1}', "the key 'start_time' is not used; the nearest valid one is started_at"),
        ('{"title": "a", "Title": "b"}', "the key title is repeated, and only its last value is used"),
        ('{"title": "a", "title": "b"}', "the key title is repeated, and only its last value is used"),
        ('{"startedAt": null, "blind_spots": {"logs": []}}', None),
    ],
)
def test_unused_key_is_reported(read_files, content, expected):
    problems = read_files({"incident.json": content}).problems
    assert [problem.text for problem in problems] == ([f"Warning: incident.json: {expected}"] if expected else [])


@pytest.mark.parametrize("with_metrics", [True, False])
def test_unused_key_does_not_change_verdict(tmp_path, with_metrics):
    builder = IncidentBuilder(failures={"rates": 9})
    builder.add_routine_logs(*builder.components)
    builder.add_logs("rates", "could not write: no space left on device", range(0, 300, 2))
    directory = builder.write(tmp_path / "incident")
    for path in [] if with_metrics else list(directory.glob("metrics.*")):
        path.unlink()
    expected = run_investigation(directory, tmp_path / "data")
    path = directory / "incident.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"notes": "paged twice"}))
    result = run_investigation(directory, tmp_path / "data")
    assert (len(get_warnings(expected)), len(get_warnings(result))) == (0, 1)
    assert result.suspects and result.suspects == expected.suspects


def test_data_after_alert_is_reported_as_time_zone_error(tmp_path):
    directory = IncidentBuilder(failures={"rates": 9}).write(tmp_path / "incident")
    alert_time = from_onset(0) - timedelta(hours=2)
    (directory / "incident.json").write_text(json.dumps({"service": "web", "started_at": alert_time.isoformat()}))
    [warning] = get_warnings(run_investigation(directory, tmp_path / "data"))
    assert "all data lies after the alert" in warning
    assert f"{alert_time:%F %T} UTC. Check the time zones" in warning

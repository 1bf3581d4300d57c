"""A saved webhook body is read as the incident's alert."""

import json
from datetime import UTC, datetime

from ruleout_gateway.formats.incident_reader import read_incident


def build_alert(name, minute, status="firing"):
    return {
        "status": status,
        "labels": {"alertname": name, "job": "cart", "namespace": "shop", "password": "hunter2222"},
        "startsAt": f"2026-03-04T12:{minute:02}:00Z",
        "generatorURL": "http://prometheus.example/graph?g0.expr=lag+%3E+5&g0.tab=1",
    }


def write_incident(directory, alerts, name="alert.json"):
    (directory / name).write_text(json.dumps({"receiver": "ruleout", "status": "firing", "alerts": alerts}))
    (directory / "cart.log").write_text("Mar  4 12:00:00 host cart[1]: started\n")


def test_earliest_firing_alert_is_the_incident(tmp_path):
    write_incident(tmp_path, [build_alert("Old", 1, "resolved"), build_alert("Late", 9), build_alert("Lag", 5)])
    data = read_incident(tmp_path)
    incident = data.incident
    assert (incident.title, incident.service, incident.namespace) == ("Lag", "cart", "shop")
    assert (incident.started_at, incident.alert.expression) == (datetime(2026, 3, 4, 12, 5, tzinfo=UTC), "lag > 5")
    assert (data.problems, data.tables["logs"]["time"][0].year) == ((), 2026)
    assert "hunter2222" not in incident.model_dump_json()


def test_incident_file_takes_precedence(tmp_path):
    write_incident(tmp_path, [build_alert("Lag", 5)])
    (tmp_path / "incident.json").write_text('{"title": "Carts are slow"}')
    incident = read_incident(tmp_path).incident
    assert (incident.title, incident.service) == ("Carts are slow", "cart")


def test_exported_rule_is_read_back(tmp_path):
    write_incident(tmp_path, [build_alert("Lag", 5)], "incident.json")
    incident = read_incident(tmp_path).incident
    (tmp_path / "incident.json").write_text(incident.model_dump_json())
    data = read_incident(tmp_path)
    assert (data.incident, data.problems) == (incident, ())


def test_invalid_body_is_named(tmp_path):
    write_incident(tmp_path, [{"labels": []}])
    [problem] = read_incident(tmp_path).problems
    assert problem.text == "alert.json: is not a webhook body of Alertmanager: alerts.0.labels is invalid"

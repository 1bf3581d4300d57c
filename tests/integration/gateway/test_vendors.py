"""Run the cases in `receivers/*.yaml`. A new receiver needs only its file there."""

import json
import shutil
import sys
from pathlib import Path
from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.errors import InputError
from ruleout.model.alert import Alert
from ruleout_gateway.formats.alerts.labels import build_alert
from ruleout_gateway.transports.webhooks import receivers, registry
from ruleout_gateway.transports.webhooks.model import WebhookRequest
from tests.support.webhook_cases import BODY_DIRECTORY, load_cases

SAMPLES, SIGNATURE_CASES = load_cases(Path(__file__).parent / "receivers")
EXAMPLE_DIRECTORY = Path(__file__).parent / "example_receiver"
CHECKOUT_OUTAGE_SOURCES = (
    *("alertmanager", "argocd", "cloudevents", "cloudwatch", "datadog"),
    *("github", "grafana", "incidentio", "opsgenie", "pagerduty"),
)
"""The sources whose samples describe the same outage. A new receiver need not be listed."""


def parse_sample(sample, body=None):
    receiver = registry.discover_receivers()[sample.source]
    return registry.parse_webhook(sample.source, receiver, WebhookRequest(body or sample.body, sample.headers))


def format_events(parsed):
    events = [(alert.state, alert.service, alert.ended_at or alert.started_at) for alert in parsed.alerts]
    events += [(change.kind, change.component, change.time) for change in parsed.changes]
    return [f"{kind} {service}" + (f" {time:%T}" if time else "") for kind, service, time in events]


async def post_sample(gateway, sample, headers=None):
    path, headers = f"/v1/webhooks/{sample.source}", sample.headers | (headers or {})
    return (await gateway.http.post(path, content=sample.body, headers=headers)).status_code


async def ingest_samples(gateway, samples):
    """Post `samples`, and return the total numbers of investigations and changes."""
    for sample in samples:
        assert await post_sample(gateway, sample) == 202, sample.name
    changes = await gateway.get_json("/v1/changes", params={"limit": 500})
    return len(await gateway.list_investigations()), len(changes["items"])


async def assert_signature_required(gateway, case):
    body = case.sample.body
    invalid_headers = [{}, case.build_headers(body + b" ")]
    if "{timestamp}" in case.signed_content:
        invalid_headers.append(case.build_headers(body, age_seconds=3600))
    for headers in invalid_headers:
        assert await post_sample(gateway, case.sample, {"Authorization": "", **headers}) == 401
    assert await post_sample(gateway, case.sample, {"Authorization": "", **case.build_headers(body)}) == 202


def test_cases_cover_every_receiver_signature_and_body_file():
    discovered = registry.discover_receivers()
    assert set(discovered) == {sample.source for sample in SAMPLES.values()}
    signed_sources = {source for source, receiver in discovered.items() if receiver.verify_signature}
    assert signed_sources == {case.sample.source for case in SIGNATURE_CASES}
    assert {file.stem for file in BODY_DIRECTORY.iterdir()} <= set(SAMPLES)


@pytest.mark.parametrize("name", SAMPLES)
def test_webhook_parser_extracts_expected_events_from_sample(name):
    sample = SAMPLES[name]
    parsed = parse_sample(sample)
    assert format_events(parsed) == sample.events
    assert parse_sample(sample, b"\xef\xbb\xbf" + sample.body) == parsed


async def test_webhooks_accept_all_samples_and_ignore_duplicates(gateway):
    outage_samples = [SAMPLES[name] for name in sorted(SAMPLES) if SAMPLES[name].source in CHECKOUT_OUTAGE_SOURCES]
    for _ in range(2):
        assert await ingest_samples(gateway, outage_samples) == (6, 7)
    counts = await ingest_samples(gateway, SAMPLES.values())
    assert await ingest_samples(gateway, SAMPLES.values()) == counts


async def test_webhooks_open_no_investigation_without_firing_alert(gateway):
    samples = [sample for sample in SAMPLES.values() if not any(event.startswith("firing") for event in sample.events)]
    investigation_count, _ = await ingest_samples(gateway, samples)
    assert investigation_count == 0


@pytest.mark.parametrize("name", [name for name, sample in SAMPLES.items() if sample.resolves])
async def test_resolved_alert_stays_resolved_after_late_duplicate(gateway, name):
    resolution = SAMPLES[name]
    firing = SAMPLES[f"{resolution.source}-{resolution.resolves}"]
    await ingest_samples(gateway, [firing, resolution, firing])
    (result,) = await gateway.list_investigations()
    state = resolution.events[0].split()[0]
    assert (result["alerts"]["count"], result["alerts"]["firing"], result["alerts"][state]) == (1, 0, 1)


@pytest.mark.parametrize("case", SIGNATURE_CASES, ids=lambda case: case.sample.name)
async def test_webhook_accepts_only_recent_signature_of_exact_body(start_gateway, case):
    gateway = await start_gateway(webhooks={f"{case.sample.source}_secret": case.format_secret(), **case.settings})
    await assert_signature_required(gateway, case)


async def test_webhook_rejects_signature_when_secret_is_unset(start_gateway):
    gateway = await start_gateway(webhooks={"github_secret": None})
    for case in SIGNATURE_CASES:
        headers = {"Authorization": "", **case.build_headers(case.sample.body)}
        assert await post_sample(gateway, case.sample, headers) == 401


@pytest.fixture
def install_example_receiver(tmp_path, monkeypatch):
    directory = tmp_path / "receivers"
    directory.mkdir()
    shutil.copy(EXAMPLE_DIRECTORY / "pinger.py", directory)
    monkeypatch.setattr(receivers, "__path__", [*receivers.__path__, str(directory)])
    yield
    sys.modules.pop(f"{receivers.__name__}.pinger", None)
    vars(receivers).pop("pinger", None)


@pytest.mark.usefixtures("install_example_receiver")
@pytest.mark.parametrize("secret_origin", ["file", "environment"])
async def test_signed_receiver_is_added_as_one_file(start_gateway, tmp_path, monkeypatch, secret_origin):
    samples, (case,) = load_cases(EXAMPLE_DIRECTORY)
    if secret_origin == "file":
        (tmp_path / "ruleout.yaml").write_text(f"webhooks: {{pinger_secret: {case.format_secret()}}}")
    else:
        monkeypatch.setenv("RULEOUT_WEBHOOKS__PINGER_SECRET", case.format_secret())
    gateway = await start_gateway()

    await assert_signature_required(gateway, case)
    (result,) = await gateway.list_investigations()
    assert (result["title"], result["incident"]["service"]) == ("ledger is unreachable", "ledger")
    for sample in samples.values():
        assert format_events(parse_sample(sample)) == sample.events
    operation = (await gateway.get_json("/openapi.json"))["paths"]["/v1/webhooks/{source}"]["post"]
    assert "pinger" in operation["parameters"][0]["schema"]["enum"]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("grafna_secret", "unknown key; choose from .*grafana_secret"),
        ("alertmanager_secret", "unknown key"),
        ("incidentio_secret", "a signing secret is base64"),
    ],
)
async def test_api_does_not_start_with_unknown_or_malformed_secret(start_gateway, key, message):
    with pytest.raises(InputError, match=f"setting webhooks.{key}: {message}"):
        await start_gateway(webhooks={key: "not base64!"})


def test_grafana_parser_marks_no_data_alert_in_title():
    assert parse_sample(SAMPLES["grafana-nodata"]).alerts[0].title == "No data: Checkout p99 latency"


def test_github_parser_accepts_form_encoded_body():
    sample = SAMPLES["github-push"]
    assert parse_sample(sample, urlencode({"payload": sample.body}).encode()) == parse_sample(sample)


@pytest.mark.parametrize("pod", ["ledger-6d8f7c9b54-k2x7p", "ledger-k2x7p", "ledger-0"])
def test_alert_service_comes_from_pod_when_label_names_exporter(pod):
    labels = {"service": "stack-kube-state-metrics", "job": "kube-state-metrics", "pod": pod}
    assert build_alert(labels, identity="1", name="Restarts").service == "ledger"


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00", "", 0, "soon"])
def test_alert_ignores_invalid_start_time(time):
    assert Alert(identity="1", name="Slow", started_at=time).started_at is None


def iter_fields(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from iter_fields(value[key])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from(sorted(SAMPLES)), st.integers(0), st.sampled_from([None, [], {}, "", "\ud83d", 10**30, [[]], -1])
)
def test_webhook_parser_accepts_or_raises_input_error_for_corrupt_field(name, position, invalid_value):
    body = json.loads(SAMPLES[name].body)
    fields = list(iter_fields(body))
    container, key = fields[position % len(fields)]
    container[key] = invalid_value
    try:
        parsed = parse_sample(SAMPLES[name], json.dumps(body).encode())
    except InputError as error:
        assert str(error).startswith("not what")
    else:
        assert all(
            type(event).model_validate_json(event.model_dump_json()) == event
            for event in [*parsed.alerts, *parsed.changes]
        )


async def test_rule_of_an_alert_reaches_the_incident(gateway):
    body = (BODY_DIRECTORY / "alertmanager-firing.json").read_bytes()
    assert (await gateway.http.post("/v1/webhooks/alertmanager", content=body)).status_code == 202
    [summary] = await gateway.list_investigations()
    rule = (await gateway.get_json(f"/v1/investigations/{summary['id']}"))["incident"]["alert"]
    assert (rule["name"], rule["expression"]) == ("HighErrorRatio", "pod:http_errors:ratio5m > 0.05")
    assert rule["labels"]["pod"] == "checkout-6d8f7c9b54-k2x7p"

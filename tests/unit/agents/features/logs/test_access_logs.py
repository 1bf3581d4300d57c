"""Access logs yield the rate, failure share and latency of each upstream."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from ruleout.model.signals import Signal
from tests.support.incident_builder import run_investigation
from tests.support.log_analysis import ALERT_TIME, analyze_log

CLIENT = '10.0.0.9 - - [{time:%d/%b/%Y:%H:%M:%S} +0000] "GET /cart HTTP/1.1" {status} 42 "-" "curl/8.5.0"'
ENVOY = '[{time:%Y-%m-%dT%H:%M:%S}.000Z] "GET /cart HTTP/1.1" {status} - '
ENVOY_HEADERS = '"-" "curl/8.5.0" "cc21d9b0-cf5c-432b-8c7e-98aeb7988cd2" "shop.example"'
HAPROXY = (
    "{time:%b %e %H:%M:%S} edge haproxy[7]: 10.0.0.9:4100 [{time:%d/%b/%Y:%H:%M:%S}.074] web cart/cart-{replica} "
    '0/0/0/{ms}/{ms} {status} 155 - - ---- 9/8/7/2/0 0/0 "GET /cart HTTP/1.1"'
)


def build_json_format(**fields):
    return "{" + json.dumps({"time": "{time:%Y-%m-%dT%H:%M:%S}Z", **fields}).replace('"<', "").replace('>"', "") + "}"


def build_log(line_format, is_faulty=lambda seconds: seconds >= -60, start=-900, requests_after=1):
    """Return one request per second. Replica 2 answers 503 after 900 ms whenever `is_faulty`."""
    lines = []
    for seconds in range(start, 120):
        replica = 1 + seconds % 2
        status, ms = (503, 900) if replica == 2 and is_faulty(seconds) else (200, 10)
        time = ALERT_TIME + timedelta(seconds=seconds)
        line = line_format.format(time=time, status=status, ms=ms, s=f"{ms / 1000:.3f}", replica=replica)
        lines += [line] * (requests_after if seconds >= -60 else 1)
    return "\n".join(lines)


def select_anomalies(measurements, signal):
    return {item.subject: item for item in measurements if item.signal is signal and item.is_anomalous}


@pytest.mark.parametrize(
    ("line_format", "expected_target"),
    [
        (HAPROXY, "cart (cart-2)"),
        (ENVOY + "0 42 {ms} {ms} " + ENVOY_HEADERS + ' "tcp://10.0.1.{replica}:80"', "10.0.1.2:80"),
        (CLIENT + ' 7 "cart@docker" "http://10.0.1.{replica}:80" {ms}ms', "cart@docker (10.0.1.2:80)"),
        (
            CLIENT + " 90 {s} [shop-cart-80] [] 10.0.1.{replica}:80 42 {s} {status} 5f3a",
            "shop-cart-80 (10.0.1.2:80)",
        ),
        (CLIENT + ' rt={s} uct="0.001" ua="10.0.1.{replica}:80"', "10.0.1.2:80"),
        (CLIENT + " upstream=10.0.1.{replica}:80 request_time={s}", "10.0.1.2:80"),
        (
            build_json_format(
                request="GET /cart HTTP/1.1", status="{status}", request_time="{s}", upstream_addr="10.0.1.{replica}:80"
            ),
            "10.0.1.2:80",
        ),
        (
            build_json_format(
                RequestMethod="GET",
                DownstreamStatus="<{status}>",
                Duration="<{ms}000000>",
                ServiceName="cart@file",
                ServiceAddr="10.0.1.{replica}:80",
            ),
            "cart@file (10.0.1.2:80)",
        ),
    ],
)
def test_failing_replica_is_measured(line_format, expected_target):
    measurements = analyze_log(build_log(line_format))
    failure = select_anomalies(measurements, Signal.UPSTREAM_ERROR)[
        f"the 5xx share of logged requests to {expected_target}"
    ]
    assert failure.before == 0 and failure.after > 90
    latencies = select_anomalies(measurements, Signal.CLIENT_LATENCY)
    latency = latencies[f"the mean duration of logged requests to {expected_target}"]
    assert (latency.before, latency.after) == pytest.approx((10, 900))
    assert not any("1:80" in subject or "cart-1" in subject for subject in latencies)
    total = select_anomalies(measurements, Signal.ERRORS)["the 5xx share of logged requests"]
    assert total.after == pytest.approx(50, abs=5)
    assert not select_anomalies(measurements, Signal.TRAFFIC)


def test_combined_format_has_no_upstream_or_latency():
    measurements = [item for item in analyze_log(build_log(CLIENT)) if "access log" in item.query]
    assert {item.signal: item.is_anomalous for item in measurements} == {Signal.ERRORS: True, Signal.TRAFFIC: False}


def test_outbound_requests_of_a_sidecar_are_not_served_requests():
    line_format = (
        ENVOY + 'via_upstream - "-" 0 42 {ms} {ms} ' + ENVOY_HEADERS + ' "10.0.1.{replica}:80" '
        "outbound|80||cart.shop.svc.cluster.local 10.0.0.9:4100 10.96.0.7:80 10.0.0.9:4000 - default"
    )
    measurements = [item for item in analyze_log(build_log(line_format)) if "access log" in item.query]
    assert {item.peer for item in measurements} == {"cart.shop.svc.cluster.local"}


def test_upstream_is_a_callee_and_a_suspect(tmp_path):
    directory = tmp_path / "incident"
    (directory / "logs").mkdir(parents=True)
    (directory / "incident.json").write_text(json.dumps({"service": "traefik", "started_at": str(ALERT_TIME)}))
    line_format = CLIENT + ' 7 "cart@docker" "http://10.0.1.{replica}:80" {ms}ms'
    (directory / "logs/traefik.log").write_text(build_log(line_format))
    (directory / "logs/cart.log").write_text(f"{ALERT_TIME - timedelta(seconds=800)} INFO listening")
    result = run_investigation(directory, tmp_path / "data")
    assert [(call.caller, call.callee, call.basis) for call in result.system.calls] == [("traefik", "cart", "observed")]
    assert result.suspects[0].component == "cart"


def test_traffic_surge_is_measured():
    measurements = analyze_log(build_log(HAPROXY, lambda seconds: False, requests_after=8))
    rate = select_anomalies(measurements, Signal.TRAFFIC)["the rate of logged requests to cart"]
    assert (rate.before, rate.after) == pytest.approx((1, 8), rel=0.1)


def test_sampled_log_has_no_rate():
    measurements = analyze_log(build_log(HAPROXY, requests_after=8), is_sampled=True)
    assert Signal.TRAFFIC not in {item.signal for item in measurements}


def test_constant_failure_share_is_normal():
    measurements = analyze_log(build_log(HAPROXY, lambda seconds: seconds % 10 == 1))
    assert not [item.summary for item in measurements if "access log" in item.query and item.is_anomalous]


def test_log_without_baseline_does_not_show_normal_failures():
    measurements = analyze_log(build_log(HAPROXY, start=-5))
    assert not [item for item in measurements if item.signal is Signal.ERRORS and not item.is_anomalous]


def test_log_that_starts_late_is_no_surge():
    other_lines = [f"{datetime.fromtimestamp(ALERT_TIME.timestamp() - age, UTC)} INFO tick" for age in range(1, 3000)]
    text = "\n".join([*other_lines, build_log(HAPROXY, lambda seconds: False, start=-400)])
    assert not select_anomalies(analyze_log(text), Signal.TRAFFIC)

"""Faults that are detected from log lines, without Kubernetes objects."""

from datetime import timedelta

import pytest

from tests.unit.agents.analysts.kubernetes.baseline_cluster import NOW

STARTUP_LINES = {
    "alder": "connected to postgres://app@ledger:5432/shop",
    "birch": "connected to postgres://app@ledger:5432/shop",
    "cedar": "listening on :8080",
}
READ_ONLY = "ERROR pq: cannot execute INSERT in a read-only transaction"


def build_log_rows(failures, failure_seconds=300):
    rows = [(NOW - timedelta(seconds=1200), name, line) for name, line in STARTUP_LINES.items()]
    for age in range(1195, 0, -5):
        time = NOW - timedelta(seconds=age)
        rows += [(time, name, "INFO request served") for name in STARTUP_LINES]
        rows += [(time, name, line) for name, line in failures.items() if age < failure_seconds]
    return rows


@pytest.mark.parametrize(
    ("failures", "expected_cause"),
    [
        ({"alder": READ_ONLY, "birch": READ_ONLY}, ("ledger", "read_only_store")),
        (
            dict.fromkeys(("alder", "birch"), "ERROR pq: sorry, too many clients already"),
            ("ledger", "connection_exhaustion"),
        ),
        ({"alder": "ERROR accept: too many open files"}, ("alder", "connection_exhaustion")),
        ({"alder": 'ERROR pq: password authentication failed for user "app"'}, ("alder", "bad_credentials")),
        ({"alder": "ERROR listen tcp :9090: bind: address already in use"}, ("alder", "port_conflict")),
        ({"alder": "ERROR open /var/lib/app/state: permission denied"}, ("alder", "permission_denied")),
        ({"alder": 'ERROR Get "https://cedar:8080": x509: certificate has expired'}, ("cedar", "bad_certificate")),
        ({"alder": 'ERROR Get "https://cedar:8080": x509: signed by unknown authority'}, ("alder", "bad_certificate")),
        ({"alder": "ERROR dial tcp: lookup cedarr: no such host"}, ("alder", "bad_address")),
        ({"alder": "ERROR dial tcp cedar:8081: connect: connection refused"}, ("alder", "bad_address")),
    ],
)
async def test_error_logs_identify_root_cause(investigate, failures, expected_cause):
    root_cause = (
        await investigate([], build_log_rows(failures), started_at=str(NOW - timedelta(seconds=240)))
    ).root_cause
    assert root_cause and (root_cause.component, root_cause.mechanism) == expected_cause


@pytest.mark.parametrize(
    ("failures", "failure_seconds", "mechanism"),
    [
        ({"alder": READ_ONLY}, 9999, "read_only_store"),
        ({"cedar": '10.0.0.7 - - "GET /admin HTTP/1.1" 401 12'}, 300, "bad_credentials"),
        ({"cedar": '10.0.0.7 - - "GET /admin HTTP/1.1" 403 12'}, 300, "permission_denied"),
        (
            {"cedar": "http: TLS handshake error from 10.0.0.7:4711: remote error: tls: bad certificate"},
            300,
            "bad_certificate",
        ),
        ({"alder": "ERROR dial tcp cedar:8080: connect: connection refused"}, 300, "bad_address"),
    ],
)
async def test_old_errors_and_rejected_clients_are_not_reported_as_fault(
    investigate, failures, failure_seconds, mechanism
):
    root_cause = (
        await investigate([], build_log_rows(failures, failure_seconds), started_at=str(NOW - timedelta(seconds=240)))
    ).root_cause
    assert root_cause is None or root_cause.mechanism != mechanism

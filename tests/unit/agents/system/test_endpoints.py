import pytest

from ruleout_agents.system.names import extract_endpoints


@pytest.mark.parametrize(
    ("line", "endpoints"),
    [
        ("GET http://address:8080/v1 failed", ["address:8080"]),
        ("dial tcp: lookup address: no such host", ["address"]),
        ("failed to lookup address information: Try again", []),
        ("[main] query failed: dial tcp db:5432: connection refused", ["db:5432"]),
        ("[/10.96.0.10:53] query 'db' via UDP timed out", ["db"]),
    ],
)
def test_endpoint_extraction_matches_hosts_only_in_error_positions(line, endpoints):
    assert [str(endpoint) for endpoint in extract_endpoints(line, is_log_message=True)] == endpoints

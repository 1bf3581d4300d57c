"""The metrics of a service. The client library adds the `process_*` and `python_*` series."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

LATENCY_BUCKETS_SECONDS = tuple(round(0.002 * 1.5**step, 4) for step in range(21))

REQUESTS = Counter("http_requests_total", "Requests answered.", ["route", "code"])
REQUEST_ERRORS = Counter("http_request_errors_total", "Requests answered with a 5xx status.")
REQUEST_DURATION = Histogram("http_request_duration_seconds", "Time to answer.", buckets=LATENCY_BUCKETS_SECONDS)
IN_FLIGHT = Gauge("http_requests_in_flight", "Requests being answered.")

CLIENT_REQUESTS = Counter("http_client_requests_total", "Calls made.", ["peer"])
CLIENT_ERRORS = Counter("http_client_errors_total", "Calls that failed or timed out.", ["peer"])
CLIENT_DURATION = Histogram(
    "http_client_request_duration_seconds", "Time that a call took.", ["peer"], buckets=LATENCY_BUCKETS_SECONDS
)

POOL_ACTIVE = Gauge("db_pool_connections_active", "Connections lent out.")
POOL_MAX = Gauge("db_pool_connections_max", "Size of the pool.")
POOL_PENDING = Gauge("db_pool_pending_requests", "Requests waiting for a connection.")
POOL_TIMEOUTS = Counter("db_pool_timeouts_total", "Requests that gave up waiting for a connection.")

# The HTTP metrics that the middleware of Go, Node.js, Python and .NET share. The gateway's packs `conventions` and
# `opentelemetry` read them.
name: HTTP server
runtime: true

series:
  http_requests_error_percent: {signal: errors, floor: 1}
  http_requests_timed_error_percent: {signal: errors, floor: 1}
  http_server_requests_error_percent: {signal: errors, floor: 1}
  http_request_duration_seconds_p50: {signal: latency, floor: 0.01}
  http_request_duration_seconds_p95: {signal: latency, floor: 0.02}
  http_server_request_duration_seconds_p50: {signal: latency, floor: 0.01}
  http_server_request_duration_seconds_p95: {signal: latency, floor: 0.02}

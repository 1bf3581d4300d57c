# Trace metrics are named after the operation, which differs by framework.
by: [service]
rules:
  - metric: trace\.([\w.]+)\.(?:request|server)\.hits
    name: \1.requests_per_second
    query: sum:$metric{$scope} by {$by}.as_rate()
  - metric: trace\.([\w.]+)\.(?:request|server)\.errors
    name: \1.errors_per_second
    query: default_zero(sum:$metric{$scope} by {$by}.as_rate())
  - metric: trace\.([\w.]+)\.(?:request|server)
    name: \1.latency_seconds_p95
    query: p95:$metric{$scope} by {$by}

name: Node.js
runtime: true

queries:
  promql:
    replicas: true
    claims: nodejs_.*|process_cpu_(user|system)_seconds_total
    rules:
      - {metric: nodejs_(eventloop_lag_p99_seconds|heap_size_used_bytes)}

series:
  # A blocked event loop means that the process' one thread is busy.
  nodejs_eventloop_lag_p99_seconds: {signal: cpu, floor: 0.1}
  nodejs_heap_size_used_bytes: {signal: memory}

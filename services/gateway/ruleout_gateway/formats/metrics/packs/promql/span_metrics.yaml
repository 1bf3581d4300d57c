# Tempo's generator and the Collector's connector. They run in a namespace of their own.
by: [service_name, service]
where: span_kind=~"SPAN_KIND_SERVER|SPAN_KIND_CONSUMER|"
shared: true
claims: traces_(span_?metrics|service_graph|target)_.*
rules:
  - metric: traces_span_?metrics_calls_total
    read: [rate, failures]
    name: span_requests
  - metric: traces_span_?metrics_(latency|duration_milliseconds|duration_seconds)_bucket
    read: [p50, p95]
    name: span_\1

name: Istio

call_metrics:
  istio_requests_total: [source_workload, destination_workload]

access_logs:
  # A sidecar logs the requests that its workload serves and those that it sends.
  - pattern: '" (?P<status>[0-9]{1,3}) [A-Za-z,-]+ [^ ]+ [^ ]+ "[^"]*" [0-9]+ [0-9]+ (?P<duration_ms>[0-9]+) [0-9-]+ (?:"[^"]*" ){4}(?:"(?P<replica>[^"]*)" (?P<outbound>outbound)\|[0-9]*\|[^|]*\|(?P<upstream>[^ ;]+)|"[^"]*" inbound)'

queries:
  promql:
    # Both ends of a call report it. Only the caller's report includes the calls that never arrived.
    by: [destination_workload]
    claims: istio_.*|pilot_.*
    rules:
      - metric: istio_requests_total
        where: reporter="destination"
        read: [rate, failures]
      - metric: istio_requests_total
        where: reporter="source",response_flags=~".*(UH|UF|UC|UT|URX|UO).*"
        read: [rate]
        name: istio_requests_failed_in_transit
      - metric: istio_request_duration_milliseconds_bucket
        where: reporter="destination"
        read: [p50, p95]

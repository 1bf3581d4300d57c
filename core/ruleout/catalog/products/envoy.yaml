name: Envoy

identity:
  kind: proxy
  names: [envoy]
  metrics: [envoy_server_live]
  sidecar: true
  callee_labels: {envoy_cluster_upstream_rq_total: [envoy_cluster_name]}

access_logs:
  # The default format. Its only upstream field is the address.
  - pattern: '" (?P<status>[0-9]{1,3}) [A-Za-z,-]+ [0-9]+ [0-9]+ (?P<duration_ms>[0-9]+) [0-9-]+ (?:"[^"]*" ){4}"(?P<replica>[^"]*)"'

queries:
  promql:
    # Istio's sidecars label a cluster with `cluster_name`, and Istio's own metrics cover them.
    claims: envoy_.*
    rules:
      - metric: envoy_http_downstream_rq_xx
        where: &not_admin 'envoy_http_conn_manager_prefix!~"admin|stats|agent|"'
        read: [rate, failures]
        name: envoy_requests
      - {metric: envoy_http_downstream_rq_time_bucket, where: *not_admin, read: [p95], name: envoy_request_duration_milliseconds}
      - metric: envoy_cluster_upstream_rq_xx
        where: &is_named 'envoy_cluster_name!=""'
        read: [failures]
        keep: &cluster [envoy_cluster_name]
        name: envoy_upstream
      - metric: envoy_cluster_upstream_rq_time_bucket
        where: *is_named
        read: [p95]
        keep: *cluster
        name: envoy_upstream_duration_milliseconds
      - metric: envoy_cluster_upstream_(cx_connect_fail|rq_timeout|rq_retry|rq_pending_overflow)
        where: *is_named
        read: [rate]
        keep: *cluster
      - metric: envoy_cluster_membership_healthy
        where: *is_named
        keep: *cluster
        name: envoy_upstream_healthy_ratio
        query: min by ($by) ($metric{$scope} / envoy_cluster_membership_total{$scope})

series:
  envoy_requests_per_second: {signal: traffic}
  envoy_requests_error_percent: {signal: errors, floor: 1}
  envoy_request_duration_milliseconds_p95: {signal: latency, floor: 20}
  envoy_upstream_error_percent: {signal: upstream_error, floor: 1, peer_label: *cluster}
  envoy_upstream_duration_milliseconds_p95: {signal: client_latency, floor: 20, peer_label: *cluster}
  envoy_cluster_upstream_cx_connect_fail_per_second: {signal: connection_failure, floor: 0.1, peer_label: *cluster}
  envoy_cluster_upstream_rq_timeout_per_second: {signal: timeout, floor: 0.1, peer_label: *cluster}
  envoy_cluster_upstream_rq_retry_per_second: {signal: retries, floor: 0.5, peer_label: *cluster}
  envoy_cluster_upstream_rq_pending_overflow_per_second: {signal: connection_limit, floor: 0.1, peer_label: *cluster}
  envoy_upstream_healthy_ratio: {role: peer_up, peer_label: *cluster}

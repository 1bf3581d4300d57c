# nginx-prometheus-exporter, which reads `stub_status`. Status codes and latency are only in the access log.
name: nginx
exporter_metric: nginx_up

identity:
  kind: proxy
  names: [nginx, openresty]
  metrics: [nginx_up, nginx_connections_active, nginx_vts_info]
  callee_labels: {nginx_vts_upstream_requests_total: [upstream]}
  log_pattern: '\[(?:notice|info|warn|error|crit|alert|emerg)\] [0-9]+#[0-9]+: '
  log_callee: 'upstream: "[a-z]+://([^/"]+)'
  log_address: ', host: "([^"]+)"'

queries:
  promql:
    shared: true
    replicas: true
    claims: nginx_(up|connections_.*|http_requests_total)
    rules:
      - {metric: nginx_up, read: [min]}
      - {metric: nginx_http_requests_total, read: [rate]}
      - {metric: nginx_connections_active}
      - metric: nginx_connections_accepted
        name: nginx_dropped_connections_per_second
        query: sum by ($by) (rate($metric{$scope}[$rate]) - rate(nginx_connections_handled{$scope}[$rate]))

series:
  nginx_up: {role: up}
  nginx_http_requests_per_second: {signal: traffic, floor: 1}
  nginx_connections_active: {signal: connections, floor: 100}
  nginx_dropped_connections_per_second: {signal: connection_limit, floor: 0.1}

# The built-in exporter, and the separate haproxy_exporter, which labels by `frontend` and `backend`.
name: HAProxy
exporter_metric: haproxy_up

identity:
  kind: proxy
  names: [haproxy]
  metrics: [haproxy_process_build_info, haproxy_frontend_current_sessions, haproxy_up]
  callee_labels: {haproxy_server_status: [proxy], haproxy_server_up: [backend]}
  log_pattern: 'haproxy\[[0-9]+\]: |\] \S+ \S+/\S+ -?[0-9]+/-?[0-9]+/-?[0-9]+\S* '

access_logs:
  # option httplog
  - pattern: '\] [^ ]+ (?P<upstream>[^ /]+)/(?P<replica>[^ ]+) (?:-?[0-9]+/){4}\+?(?P<duration_ms>[0-9]+) (?P<status>-1|[0-9]{3}) '

queries:
  promql:
    shared: true
    claims: haproxy_.*
    rules:
      - {metric: haproxy_up, read: [min], replicas: true}
      - {metric: haproxy_frontend_http_responses_total, read: [rate], name: haproxy_frontend_requests}
      - {metric: haproxy_frontend_http_responses_total, read: [failures], name: haproxy_frontend}
      - {metric: haproxy_backend_http_responses_total, read: [failures], keep: &backend [proxy, backend], name: haproxy_backend}
      - {metric: haproxy_backend_(connection_errors|retry_warnings)_total, read: [rate], keep: *backend}
      - metric: haproxy_backend_(http_)?response_time_average_seconds
        keep: *backend
        name: haproxy_backend_response_time_average_seconds
      - {metric: haproxy_backend_current_queue, read: [sum], keep: *backend}
      # A server that an operator has drained or put in maintenance has not failed.
      - metric: haproxy_server_status
        where: state="DOWN"
        keep: [proxy, server]
        name: haproxy_server_up
        query: 1 - max by ($by) ($metric{$scope})
      - {metric: haproxy_server_up, read: [min], keep: [backend, server]}
      - {metric: haproxy_process_(current|max)_connections|haproxy_process_start_time_seconds, replicas: true}
      - {metric: haproxy_frontend_current_sessions, keep: [proxy, frontend]}
      - {metric: haproxy_frontend_limit_sessions, keep: [proxy, frontend], query: 'max by ($by) ($metric{$scope} > 0)'}

series:
  haproxy_up: {role: up}
  haproxy_frontend_requests_per_second: {signal: traffic}
  haproxy_frontend_error_percent: {signal: errors, floor: 1}
  haproxy_backend_error_percent: {signal: upstream_error, floor: 1, peer_label: &backend_label [proxy, backend]}
  haproxy_backend_connection_errors_per_second: {signal: connection_failure, floor: 0.1, peer_label: *backend_label}
  haproxy_backend_retry_warnings_per_second: {signal: connection_failure, floor: 0.2, peer_label: *backend_label}
  haproxy_backend_response_time_average_seconds: {signal: client_latency, floor: 0.02, peer_label: *backend_label}
  haproxy_backend_current_queue: {signal: client_latency, floor: 3, peer_label: *backend_label}
  haproxy_server_up: {role: peer_up, peer_label: *backend_label, peer_instance_label: server}
  haproxy_process_current_connections:
    {signal: connections, floor: 100, resource: connections, limit: haproxy_process_max_connections}
  haproxy_process_max_connections: {role: limit, setting: maxconn}
  haproxy_frontend_current_sessions:
    {signal: connections, floor: 100, resource: connections, limit: haproxy_frontend_limit_sessions}
  haproxy_frontend_limit_sessions: {role: limit, setting: maxconn}
  haproxy_process_start_time_seconds: {role: start_time}

name: ingress-nginx

identity:
  kind: proxy
  names: [ingress-nginx, ingress-nginx-controller, nginx-ingress-controller]
  metrics: [nginx_ingress_controller_build_info, nginx_ingress_controller_config_hash]

access_logs:
  # After a retry, the address field lists several servers. The first one failed.
  - pattern: '" (?P<status>[0-9]{3}) [0-9]+ "[^"]*" "[^"]*" [0-9]+ (?P<duration_s>[0-9.]+) \[(?P<upstream>[^\]]*)\] \[[^\]]*\] (?P<replica>[^ ,]+)'

queries:
  promql:
    # `service` names the backend. The Prometheus operator renames it to `exported_service`.
    by: [app_kubernetes_io_name, app, job]
    claims: nginx_ingress_controller_.*
    rules:
      - {metric: nginx_ingress_controller_request(s|_duration_seconds_count), read: [rate, failures], name: ingress_requests}
      - metric: nginx_ingress_controller_request(s|_duration_seconds_count)
        read: [failures]
        keep: &backend [exported_service, service]
        name: ingress_backend
      - metric: nginx_ingress_controller_request_duration_seconds_bucket
        read: [p95]
        keep: *backend
        name: ingress_backend_duration_seconds
      - {metric: nginx_ingress_controller_ssl_expire_time_seconds, read: [min], keep: [host]}
      - {metric: nginx_ingress_controller_config_last_reload_successful(_timestamp_seconds)?, read: [min]}

series:
  ingress_requests_per_second: {signal: traffic}
  ingress_requests_error_percent: {signal: errors, floor: 1}
  ingress_backend_error_percent: {signal: upstream_error, floor: 1, peer_label: *backend}
  ingress_backend_duration_seconds_p95: {signal: client_latency, floor: 0.02, peer_label: *backend}
  nginx_ingress_controller_ssl_expire_time_seconds: {role: certificate_expiry}
  nginx_ingress_controller_config_last_reload_successful: {role: reload_success}
  nginx_ingress_controller_config_last_reload_successful_timestamp_seconds: {role: reload_time}

name: Traefik

identity:
  kind: proxy
  names: [traefik]
  metrics: [traefik_config_reloads_total, traefik_entrypoint_requests_total]
  callee_labels: {traefik_service_requests_total: [service]}

access_logs:
  # The common format names the router, which Traefik's providers name after the service.
  - pattern: '" (?P<status>[0-9]{3}) [0-9-]+ "[^"]*" "[^"]*" [0-9]+ "(?P<upstream>[^"]*)" "?(?P<replica>[^" ]*)"? (?P<duration_ms>[0-9]+)ms'
  - fields:
      method: [RequestMethod]
      status: [DownstreamStatus]
      duration_ns: [Duration]
      upstream: [ServiceName]
      replica: [ServiceAddr]

queries:
  promql:
    # `service` names the backend. The Prometheus operator renames it to `exported_service`.
    by: [app_kubernetes_io_name, app, job]
    shared: true
    claims: traefik_.*
    rules:
      - {metric: traefik_entrypoint_requests_total, read: [rate, failures]}
      - {metric: traefik_entrypoint_request_duration_seconds_bucket, read: [p95]}
      - {metric: traefik_service_requests_total, read: [failures], keep: &backend [exported_service, service]}
      - {metric: traefik_service_request_duration_seconds_bucket, read: [p95], keep: *backend}
      - {metric: traefik_service_retries_total, read: [rate], keep: *backend}
      - {metric: traefik_service_server_up, read: [min], keep: [exported_service, service, url]}
      - {metric: traefik_tls_certs_not_after, keep: [cn]}
      - {metric: traefik_config_last_reload_success}

series:
  traefik_entrypoint_requests_per_second: {signal: traffic}
  traefik_entrypoint_requests_error_percent: {signal: errors, floor: 1}
  traefik_entrypoint_request_duration_seconds_p95: {signal: latency, floor: 0.1}
  traefik_service_requests_error_percent: {signal: upstream_error, floor: 1, peer_label: *backend}
  traefik_service_request_duration_seconds_p95: {signal: client_latency, floor: 0.1, peer_label: *backend}
  traefik_service_retries_per_second: {signal: retries, floor: 0.5, peer_label: *backend}
  traefik_service_server_up: {role: peer_up, peer_label: *backend, peer_instance_label: url}
  traefik_tls_certs_not_after: {role: certificate_expiry}
  traefik_config_last_reload_success: {role: reload_time}

name: blackbox exporter
runtime: true
exporter_metric: probe_success

queries:
  promql:
    shared: true
    claims: probe_.*
    rules:
      - {metric: probe_success|probe_ssl_earliest_cert_expiry, read: [min], keep: &target [instance, target]}
      - {metric: probe_duration_seconds|probe_http_status_code, keep: *target}

series:
  probe_success: {role: peer_up, peer_label: &target_label [target, instance]}
  probe_ssl_earliest_cert_expiry: {role: certificate_expiry, peer_label: *target_label}
  probe_duration_seconds: {signal: client_latency, floor: 0.2, peer_label: *target_label}
  probe_http_status_code: {role: detail, peer_label: *target_label}

name: Linkerd
runtime: true

queries:
  promql:
    # The proxy's metrics have no prefix. The label `direction` tells them from an application's.
    claims: (in|out)bound_(http|tcp|grpc)_.*|route_(actual_)?(request|response)_.*|control_(request|response|destination|identity|policy)_.*|proxy_build_info
    rules:
      - {metric: response_total, where: 'direction="inbound"', read: [rate, failures], name: linkerd_requests}
      - {metric: response_latency_ms_bucket, where: 'direction="inbound"', read: [p50, p95], name: linkerd_latency_milliseconds}
      - metric: response_total
        where: direction="outbound"
        read: [failures]
        keep: &destination [dst_deployment, dst_statefulset, dst_service]
        name: linkerd_outbound
      - {metric: identity_cert_expiration_timestamp_seconds, read: [min], name: linkerd_certificate_expiry_seconds}

series:
  linkerd_requests_per_second: {signal: traffic}
  linkerd_requests_error_percent: {signal: errors, floor: 1}
  linkerd_latency_milliseconds_p50: {signal: latency, floor: 10}
  linkerd_latency_milliseconds_p95: {signal: latency, floor: 20}
  linkerd_outbound_error_percent: {signal: upstream_error, floor: 1, peer_label: *destination}
  linkerd_certificate_expiry_seconds: {role: certificate_expiry}

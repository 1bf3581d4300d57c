name: Prometheus

identity:
  kind: monitoring
  names: [prometheus]
  metrics: [prometheus_build_info]

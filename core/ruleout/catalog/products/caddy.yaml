name: Caddy

identity:
  kind: proxy
  names: [caddy]
  metrics: [caddy_reverse_proxy_upstreams_healthy]
  callee_labels: {caddy_reverse_proxy_upstreams_healthy: [upstream]}

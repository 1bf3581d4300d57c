name: Memcached
exporter_metric: memcached_up

identity:
  kind: store
  names: [memcached, memcache]
  metrics: [memcached_up]

span_tokens: memcached?

queries:
  promql:
    shared: true
    replicas: true
    claims: memcached_(?!pool_|client_|(request|operation)s?_).*
    rules:
      - {metric: memcached_up, read: [min]}
      - {metric: memcached_(current_connections|max_connections|current_bytes|limit_bytes|uptime_seconds)}
      - {metric: memcached_(commands|items_evicted|connections_rejected|connections_listener_disabled)_total, read: [rate]}
      - {metric: memcached_version, keep: [version]}

series:
  memcached_up: {role: up}
  memcached_current_connections: {signal: connections, floor: 50, resource: connections, limit: memcached_max_connections}
  memcached_max_connections: {role: limit, setting: maxconns}
  memcached_current_bytes: {signal: memory, floor: 1.0e+6, resource: memory, limit: memcached_limit_bytes}
  memcached_limit_bytes: {role: limit, setting: limit_maxbytes}
  memcached_uptime_seconds: {role: uptime}
  memcached_commands_per_second: {signal: traffic, floor: 1}
  memcached_items_evicted_per_second: {signal: memory, floor: 1}
  memcached_connections_rejected_per_second: {signal: connection_limit, floor: 0.1}
  memcached_connections_listener_disabled_per_second: {signal: connection_limit, floor: 0.01}
  memcached_version: {role: version}

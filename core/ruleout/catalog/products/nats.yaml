name: NATS
exporter_metric: gnatsd_varz_connections

identity:
  kind: store
  names: [nats, gnatsd]
  metrics: [gnatsd_varz_connections, nats_varz_connections]
  log_pattern: '^\[[0-9]+\] [0-9/]{10} [0-9:.]+ \[(?:INF|WRN|ERR)\] '

queries:
  promql:
    # prometheus-nats-exporter. The Helm chart replaces the prefixes `gnatsd` and `jetstream` with `nats`.
    shared: true
    replicas: true
    claims: (gnatsd|nats)_(varz|connz|routez|subsz|healthz|gatewayz|leafz|accstatz)_.*|(jetstream|nats)_(server|stream|consumer|account)_.*
    rules:
      - {metric: (?:gnatsd|nats)_varz_(connections|max_connections), name: nats_\1}
      - {metric: (?:gnatsd|nats)_varz_mem, name: nats_memory_bytes}
      - {metric: (?:gnatsd|nats)_varz_(in_msgs|slow_consumers), read: [rate], name: nats_\1}
      - {metric: (?:gnatsd|nats)_varz_jetstream_stats_storage, name: nats_storage_bytes}
      - {metric: (?:gnatsd|nats)_varz_jetstream_config_max_storage, name: nats_max_storage_bytes}
      - metric: (?:jetstream|nats)_consumer_num_(pending|redelivered)
        keep: [consumer_name]
        replicas: false
        name: nats_consumer_\1_messages

series:
  nats_connections: {signal: connections, floor: 50, resource: connections, limit: nats_max_connections}
  nats_max_connections: {role: limit, setting: max_connections}
  nats_memory_bytes: {signal: memory}
  nats_in_msgs_per_second: {signal: traffic, floor: 1}
  nats_slow_consumers_per_second: {signal: queue, floor: 0.05}
  nats_storage_bytes: {signal: disk, floor: 1.0e+8, resource: disk, limit: nats_max_storage_bytes}
  nats_max_storage_bytes: {role: limit, setting: max_file_store}
  nats_consumer_pending_messages: {signal: queue, floor: 50}
  nats_consumer_redelivered_messages: {signal: retries, floor: 10}

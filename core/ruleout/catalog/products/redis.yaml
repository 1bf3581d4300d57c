name: Redis
exporter_metric: redis_up
priority: 70
ports: [6379]
url_schemes: [redis]
server_pattern: redis|valkey
client_pattern: redis|lettuce|readonly you|wrongpass|noauth|oom command|number of clients

identity:
  kind: store
  names: [redis, valkey]
  metrics: [redis_up, redis_instance_info]
  address_labels: {redis_instance_info: tcp_port}
  client_metrics: [lettuce_command_completion_seconds_count, redis_pool_conn_total_current]
  log_pattern: '^[0-9]+:[MSCX] [0-9]{2} [A-Z][a-z]{2} '

rejections:
  allocation_failure:
    - oom command not allowed
    - command not allowed when used memory  # redis-py strips the error code
  auth_failure: \bwrongpass\b|\bnoauth\b|invalid username-password pair
  read_only:
    - against a read only
    - readonly you can
    - misconf (?:redis|valkey|errors)
log_patterns:
  permission_failure: \bnoperm\b
  shutdown: ready to exit, bye
  startup: redis (?:is )?starting
error_keywords: oom command|wrongpass|noauth
log_levels:
  line_pattern: '[0-9]+:[MCSX] [0-9]{1,2} [A-Z][a-z]{2} [0-9 :.]+ ([.*#]) '
  aliases: {'.': debug, '*': info, '#': warning}

settings:
  connection_limit: maxclients
metric_tokens:
  database: redis
span_tokens: redis

queries:
  promql:
    shared: true
    replicas: true
    claims: redis_(?!pool_|client_(errors|requests|commands|duration)|(request|operation)s?_).*
    rules:
      - {metric: redis_up, read: [min]}
      - {metric: redis_(memory_used_bytes|connected_clients|start_time_seconds)}
      - {metric: redis_memory_max_bytes, query: 'max by ($by) ($metric{$scope} > 0)'}
      - {metric: redis_(config_maxclients|max_clients), name: redis_config_maxclients}
      - {metric: redis_(evicted_keys|rejected_connections)_total, read: [rate]}
      - {metric: redis_errors_total, where: 'err="OOM"', read: [rate], name: redis_oom_errors}
      - {metric: redis_errors_total, where: 'err=~"READONLY|MISCONF"', read: [rate], name: redis_rejected_writes}
      - {metric: redis_commands_processed_total, read: [rate], name: redis_throughput}
      - metric: redis_commands_duration_seconds_total
        name: redis_command_duration_seconds
        query: sum by ($by) (rate($metric{$scope}[$rate])) / sum by ($by) (rate(redis_commands_total{$scope}[$rate]))
      - {metric: redis_master_link_up, read: [min]}
      - {metric: redis_instance_info, keep: [redis_version], name: redis_version_info}
  datadog:
    by: [host]
    rules:
      - metric: redis\.(mem\.used|net\.clients)

series:
  redis_up: {role: up}
  redis_memory_used_bytes: {signal: memory, resource: memory, limit: redis_memory_max_bytes}
  redis_memory_max_bytes: {role: limit, setting: maxmemory}
  redis_connected_clients: {signal: connections, floor: 50, resource: connections, limit: redis_config_maxclients}
  redis_config_maxclients: {role: limit, setting: maxclients}
  redis_start_time_seconds: {role: start_time}
  redis_evicted_keys_per_second: {signal: memory, floor: 1}
  redis_rejected_connections_per_second: {signal: connection_limit, floor: 0.1}
  redis_oom_errors_per_second: {signal: allocation_failure, floor: 0.1}
  redis_rejected_writes_per_second: {signal: read_only, floor: 0.1}
  redis_throughput_per_second: {signal: traffic, floor: 1}
  redis_command_duration_seconds: {signal: query_latency, floor: 0.002}
  redis_master_link_up: {signal: replication_lag, higher_is_better: true}
  redis_version_info: {role: version, version_label: redis_version}

next_steps:
  memory_pressure: redis-cli info memory
  connection_exhaustion: redis-cli client list
  cpu_saturation: redis-cli slowlog get 20
  slow_query: redis-cli slowlog get 20
  lock_contention: redis-cli client list
  replication_lag: redis-cli info replication
  read_only_store: redis-cli info replication
  disk_pressure: redis-cli info persistence

commands:
  redis-cli:
    value_options: [-h, -p, -n]
    read_only: [info, ping, dbsize, slowlog get, client list, latency latest, memory stats]

secret_options:
  redis-cli: [-a SECRET]
secret_settings: [requirepass, masterauth]

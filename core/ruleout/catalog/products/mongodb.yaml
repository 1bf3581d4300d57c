name: MongoDB
exporter_metric: mongodb_up
priority: 80
ports: [27017]
url_schemes: [mongodb]
server_pattern: mongo
client_pattern: mongo|notwritableprimary

identity:
  kind: store
  names: [mongodb, mongo, mongod, mongos]
  metrics: [mongodb_up]
  client_metrics: [mongodb_driver_pool_size]
  log_pattern: '"s": ?"[FEWID][0-9]?", *"c": ?"[A-Z]+'

rejections:
  auth_failure: exception authenticating mongocredential
  disk_full: diskusethresholdexceeded
  read_only:
    - notwritableprimary
    - \bnot (?:master|primary)\b
    - userwritesblocked
    - ': user writes blocked'
log_patterns:
  locks: \bwriteconflict\b
  query_latency: operation exceeded time limit
  replication_lag:
    - too stale to catch up
    - waiting for replication timed out
  startup: mongodb (?:is )?starting
fallback_log_patterns:
  connection_failure:
    - server selection error
    - no reachable servers
error_subtypes:
  rejected_login: mongo.*authenticat

slow_query_log:
  hint: Slow query
  pattern: '(?s:"command":(?P<statement>\{.+?),"(?:lsid|\$db|\$clusterTime|planSummary|numYields)".*"durationMillis":(?P<duration_ms>[0-9]+))'

metric_tokens:
  database: mongo\w*
span_tokens: mongo\w*

secret_options:
  mongosh: [-p SECRET]
  mongodump: [-p SECRET]
  mongorestore: [-p SECRET]

queries:
  promql:
    # Percona's exporter: `mongodb_ss_*` since version 0.20, and the older names of its compatible mode.
    shared: true
    replicas: true
    claims: mongodb_(?!driver_|pool_|client_|query_).*
    rules:
      - {metric: mongodb_up, read: [min]}
      - {metric: mongodb_ss_connections, where: 'conn_type="current"', name: mongodb_open_connections}
      - {metric: mongodb_connections, where: 'state="current"', name: mongodb_open_connections}
      - {metric: mongodb_ss_connections, where: 'conn_type=~"current|available"', read: [sum], name: mongodb_max_connections}
      - {metric: mongodb_connections, where: 'state=~"current|available"', read: [sum], name: mongodb_max_connections}
      - {metric: mongodb_(ss_opcounters|op_counters_total), read: [rate], name: mongodb_throughput}
      - metric: mongodb_ss_opLatencies_latency
        where: op_type=~"reads|writes"
        name: mongodb_operation_duration_seconds
        query: >-
          sum by ($by) (rate($metric{$scope}[$rate])) / 1e6 / sum by ($by) (rate(mongodb_ss_opLatencies_ops{$scope}[$rate]))
      - {metric: mongodb_(ss_globalLock_currentQueue|mongod_global_lock_current_queue), name: mongodb_operations_waiting_for_locks}
      - {metric: mongodb_mongod_replset_member_replication_lag, name: mongodb_replication_lag_seconds}
      - {metric: mongodb_(ss_uptime|instance_uptime_seconds), name: mongodb_uptime_seconds}

series:
  mongodb_up: {role: up}
  mongodb_open_connections: {signal: connections, floor: 50, resource: connections, limit: mongodb_max_connections}
  mongodb_max_connections: {role: limit, setting: maxIncomingConnections}
  mongodb_throughput_per_second: {signal: traffic, floor: 1}
  mongodb_operation_duration_seconds: {signal: query_latency, floor: 0.01}
  mongodb_operations_waiting_for_locks: {signal: locks, floor: 2}
  mongodb_replication_lag_seconds: {signal: replication_lag, floor: 15}
  mongodb_uptime_seconds: {role: uptime}

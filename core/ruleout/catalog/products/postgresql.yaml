name: PostgreSQL
exporter_metric: pg_up
priority: 20
relational: true
ports: [5432]
url_schemes: [postgres, postgresql]
server_pattern: postgres|postgis|timescale|spilo
client_pattern:
  - 'postgres|psql|\bpq:|psycopg|npgsql'
  - too many clients|connection slots|max_client_conn|connections for (?:role|database)
  - read-only transaction|password authentication failed|could not extend file

identity:
  kind: store
  names: [postgres, postgresql, pg, pgsql]
  abbreviations: [pg]
  metrics: [pg_up, pg_static, cnpg_collector_up]
  address_labels: {pg_static: server}
  caller_labels: {pg_stat_activity_count: application_name}
  client_metrics: [pgxpool_acquired_conns]
  log_pattern: '\[[0-9]+\](?::| \S+@\S+)? .{0,80}(?:LOG|ERROR|FATAL|STATEMENT|DETAIL|HINT|WARNING):  '

rejections:
  auth_failure:
    - password authentication failed
    - no pg_hba
    - no password supplied
    - client password must be a string
    - role \S+ (?:does not exist|is not permitted to log in)
  connection_limit:
    - connection slots are reserved
    - no more connections allowed  # PgBouncer
  locks: due to lock timeout
  read_only:
    - readonlysqltransaction
    - cannot execute \w+ during recovery
log_patterns:
  connection_failure: the database system is (?:starting up|shutting down|in recovery)
  locks:
    - still waiting for \w*lock
    - could not serialize access
  query_latency:
    - 'duration: [0-9]{4,}[0-9.]* ms +(?:statement|execute|plan)'
    - due to statement timeout
  replication_lag:
    - conflict with recovery
    - wal segment \S+ has already been removed
  shutdown: database system is shut down
  startup: starting postgresql
error_subtypes:
  missing_grant: permission denied for (?:table|schema|relation|sequence|database)
  server_side_rejection: '\] (?:\S+ )?fatal: {2}'
  unknown_database: database \S+ does not exist
log_levels:
  label_pattern: '(LOG):  '

settings:
  connection_limit: max[_-]connections
  read_only: default_transaction_read[_-]only
metric_tokens:
  database: pg
span_tokens: postgres\w*

slow_query_log:
  hint: 'duration: '
  pattern: '(?s:duration: (?P<duration_ms>[0-9.]+) ms +(?:statement|execute [^:]*|plan:\s+Query Text): (?P<statement>.+?)(?:\n[^\n]*\(cost=|" [a-z_]+=|",,|$))'

queries:
  promql:
    shared: true
    replicas: true
    claims: pg_(?!pool_|client_|query_).*|postgres_exporter_.*
    rules:
      - {metric: pg_up, read: [min]}
      - {metric: pg_stat_activity_count, read: [sum], name: pg_connections}
      - {metric: pg_settings_max_connections, read: [sum], name: pg_max_connections}
      - metric: pg_stat_activity_count
        keep: [state, usename]
        name: pg_connections_by_state
        query: sum by ($by) ($metric{$scope}) > 0
      - {metric: pg_stat_activity_count, where: 'wait_event_type="Lock"', read: [sum], name: pg_sessions_waiting_for_locks}
      - {metric: pg_stat_activity_max_tx_duration, where: 'state=~"active|"', name: pg_longest_query_duration_seconds}
      - {metric: pg_stat_activity_max_tx_duration, where: 'state="idle in transaction"', name: pg_idle_transaction_seconds}
      # Every statement holds weaker locks, so their number only follows the load. A wait for a row is a ShareLock.
      - {metric: pg_locks_count, where: 'mode=~"(?i)accessexclusivelock"', read: [sum], name: pg_exclusive_locks}
      - {metric: pg_locks_count, where: 'mode=~"(?i)sharelock"', read: [sum], name: pg_share_locks}
      - {metric: pg_stat_database_deadlocks(_total)?, read: [rate]}
      - {metric: pg_stat_database_xact_commit(_total)?, read: [rate], name: pg_commit_throughput}
      - metric: pg_stat_database_tup_returned
        name: pg_rows_scanned_per_transaction
        query: >-
          sum by ($by) (rate($metric{$scope}[$rate])) / sum by ($by) (rate(pg_stat_database_xact_commit{$scope}[$rate]))
      - metric: pg_stat_database_active_time_seconds_total
        name: pg_transaction_time_seconds
        query: >-
          sum by ($by) (rate($metric{$scope}[$rate])) / sum by ($by) (rate(pg_stat_database_xact_commit{$scope}[$rate]))
      - metric: pg_stat_database_active_time
        name: pg_transaction_time_seconds
        query: >-
          sum by ($by) (rate($metric{$scope}[$rate])) / 1000
          / sum by ($by) (rate(pg_stat_database_xact_commit{$scope}[$rate]))
      - {metric: pg_replication_lag(_seconds)?, name: pg_replication_lag_seconds}
      - {metric: pg_settings_default_transaction_read_only}
      - {metric: pg_postmaster_start_time_seconds}
      - {metric: pg_static, keep: [short_version], name: pg_version_info}
  datadog:
    by: [host]
    rules:
      - metric: postgresql\.(connections|locks|replication_delay)

series:
  pg_up: {role: up}
  pg_connections: {signal: connections, floor: 20, resource: connections, limit: pg_max_connections}
  pg_max_connections: {role: limit, setting: max_connections}
  pg_connections_by_state: {role: detail}
  pg_sessions_waiting_for_locks: {signal: locks, floor: 2}
  pg_longest_query_duration_seconds: {signal: query_latency, floor: 1}
  pg_idle_transaction_seconds: {role: detail}
  pg_exclusive_locks: {signal: locks, floor: 1}
  pg_share_locks: {signal: locks, floor: 1}
  pg_stat_database_deadlocks_per_second: {signal: locks, floor: 0.05}
  pg_commit_throughput_per_second: {signal: traffic, floor: 1}
  pg_rows_scanned_per_transaction: {signal: query_latency, floor: 2000}
  pg_transaction_time_seconds: {signal: query_latency, floor: 0.01}
  pg_replication_lag_seconds: {signal: replication_lag, floor: 5}
  pg_settings_default_transaction_read_only: {signal: read_only, floor: 1}
  pg_postmaster_start_time_seconds: {role: start_time}
  pg_version_info: {role: version, version_label: short_version}

details:
  lock_contention:
    - pattern: 'Process(?:es)? holding the lock: ([0-9]+(?:, [0-9]+)*)'
      text: the lock is held by PID {}
    - pattern: 'waits for \w+ on [^;]+; blocked by process ([0-9]+)'
      text: the deadlock involves PID {}
  slow_query:
    - pattern: 'duration: [0-9.]+ ms +(?:statement|execute [^:]*): (.+)'
      text: the slow statement is “{}”
next_steps:
  connection_exhaustion: psql -c "select usename, state, count(*) from pg_stat_activity group by 1, 2 order by 3 desc"
  lock_contention: psql -c "select pid, pg_blocking_pids(pid), state, xact_start, query from pg_stat_activity order by xact_start"
  slow_query: psql -c "select relname, seq_scan, seq_tup_read, idx_scan from pg_stat_user_tables order by 3 desc limit 10"
  replication_lag: psql -c "select client_addr, state, replay_lag from pg_stat_replication"
  read_only_store: psql -c "select pg_is_in_recovery(), setting from pg_settings where name = 'default_transaction_read_only'"

commands:
  psql:
    sql_options: [-c, --command]
    sql_dialect: postgres
    sql_functions: [age, pg_blocking_pids, pg_database_size, pg_is_in_recovery, pg_size_pretty]
    value_options: [-h, -p, -U, -d, --host, --port, --username, --dbname]

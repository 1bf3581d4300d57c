name: MySQL
exporter_metric: mysql_up
priority: 10
relational: true
ports: [3306]
url_schemes: [mysql]
server_pattern: mysql|mariadb|percona-(?:server|xtradb)
client_pattern:
  - mysql|mariadb|innodb
  - communications link|message from server|from storage engine|using password
  - read-only option|a read only transaction|queries leading to data modification
  - max_user_connections|er_con_count|\b1040\b.{0,20}too many
  - the table \S+ is full

identity:
  kind: store
  names: [mysql, mysqld, mariadb, mariadbd]
  abbreviations: [mysqld]
  metrics: [mysql_up]
  log_pattern: '\[(?:Note|System|Warning|ERROR)\] (?:\[MY-[0-9]+\]|InnoDB:|Aborted connection|\S*(?:mysqld|mariadbd))|# Query_time: '

rejections:
  auth_failure:
    - access denied for user (?:.*(?:using password|account is)|\S+(?m:$))
    - password has expired\. to log in
  connection_limit: (?:exceeded the|more than) 'max_(?:user_connections|connections_per_hour)'
  disk_full:
    - the table \S+ is full
    - errno:? 28\b
    - got error 28\b
  locks: lock wait timeout exceeded
  read_only:
    - >-
      innodb(?: ["'`]\S+)? is (?:in |now )?read[ -]?only
    - with the --(?:super-)?read-only(?:=\S+)? option
    - (?:exception|error|\)):? running in read-only mode
log_patterns:
  connection_failure: server has gone away
  dns_failure: unknown mysql server host
  locks: waiting for table metadata lock
  permission_failure: command denied to user
  query_latency:
    - '# query_time: '
    - maximum statement execution time exceeded
fallback_log_patterns:
  connection_failure: communications link failure
error_subtypes:
  missing_grant:
    - command denied to user
    - access denied for user \S+ to database
  server_side_rejection: \[(?:note|warning)\] (?:\[\S+\] )*access denied
  unknown_database: unknown database \S

settings:
  connection_limit: max[_-](?:user[_-])?connections
  read_only: --(?:super[_-])?read[_-]only
metric_tokens:
  database: mysql
span_tokens: mysql

slow_query_log:
  hint: '# Query_time: '
  pattern: '(?s:# Query_time: (?P<duration_s>[0-9.]+).*?\nSET [^\n]*timestamp=[0-9.]+;\n(?P<statement>.+?)(?:;\n|$))'
multiline_record:
  start_pattern: '# (?:Time|User@Host): '
  epoch_pattern: '\nSET [^\n]*timestamp=([0-9]{10}(?:\.[0-9]+)?);'

queries:
  promql:
    shared: true
    replicas: true
    claims: mysql_(?!pool_|client_|query_).*|mysqld_exporter_.*
    rules:
      - {metric: mysql_up, read: [min]}
      - {metric: mysql_global_status_(threads_connected|threads_running|innodb_row_lock_current_waits|uptime)}
      - {metric: mysql_global_variables_(max_connections|read_only)}
      - metric: mysql_global_status_connection_errors_total
        where: error="max_connections"
        read: [rate]
        name: mysql_rejected_connections
      - {metric: mysql_global_status_(slow_queries|innodb_row_lock_waits|table_locks_waited)(_total)?, read: [rate]}
      - {metric: mysql_global_status_queries(_total)?, read: [rate], name: mysql_throughput}
      - metric: mysql_global_status_handlers_total
        name: mysql_rows_scanned_per_query
        query: >-
          sum by ($by) (rate($metric{handler="read_rnd_next",$scope}[$rate]))
          / sum by ($by) (rate(mysql_global_status_queries{$scope}[$rate]))
      - metric: mysql_info_schema_(processlist_)?threads
        where: state=~"(?i)waiting.for.*lock"
        read: [sum]
        name: mysql_threads_waiting_for_locks
      - {metric: mysql_slave_status_seconds_behind_(master|source), name: mysql_replication_lag_seconds}
      - {metric: mysql_slave_status_(?:slave|replica)_(io|sql)_running, read: [min], name: mysql_replica_\1_running}
  datadog:
    by: [host]
    rules:
      - metric: mysql\.performance\.(threads_connected|slow_queries)

series:
  mysql_up: {role: up}
  mysql_global_status_threads_connected:
    {signal: connections, floor: 20, resource: connections, limit: mysql_global_variables_max_connections}
  mysql_global_variables_max_connections: {role: limit, setting: max_connections}
  mysql_global_status_threads_running: {signal: query_latency, floor: 10}
  mysql_global_status_innodb_row_lock_current_waits: {signal: locks, floor: 1}
  mysql_global_status_uptime: {role: uptime}
  mysql_global_variables_read_only: {signal: read_only, floor: 1}
  mysql_rejected_connections_per_second: {signal: connection_limit, floor: 0.1}
  mysql_global_status_slow_queries_per_second: {signal: query_latency, floor: 0.1}
  mysql_global_status_innodb_row_lock_waits_per_second: {signal: locks, floor: 0.5}
  mysql_global_status_table_locks_waited_per_second: {signal: locks, floor: 0.5}
  mysql_throughput_per_second: {signal: traffic, floor: 1}
  mysql_rows_scanned_per_query: {signal: query_latency, floor: 2000}
  mysql_threads_waiting_for_locks: {signal: locks, floor: 2}
  mysql_replication_lag_seconds: {signal: replication_lag, floor: 5}
  mysql_replica_io_running: {signal: replication_lag, higher_is_better: true}
  mysql_replica_sql_running: {signal: replication_lag, higher_is_better: true}

details:
  slow_query:
    - pattern: '# Query_time: (?s:.*?)\n((?i:select|insert|update|delete) [^;]+)'
      text: the slow statement is “{}”
next_steps:
  connection_exhaustion: mysql -e "select user, command, count(*) from information_schema.processlist group by 1, 2"
  lock_contention: mysql -e "select trx_mysql_thread_id, trx_state, trx_started, trx_query from information_schema.innodb_trx order by trx_started"
  slow_query: mysql -e "select id, time, state, info from information_schema.processlist where command = 'Query' order by time desc"
  replication_lag: mysql -e "show replica status"
  read_only_store: mysql -e "show global variables like '%read_only'"

commands:
  mysql:
    sql_options: [-e, --execute]
    sql_dialect: mysql
    value_options: [-h, -P, -u, -D, --host, --port, --user, --database]
    flags: [-p]

secret_options:
  mysql*: [-pSECRET]
  mariadb*: [-pSECRET]

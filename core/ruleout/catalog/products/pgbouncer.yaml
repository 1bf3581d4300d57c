name: PgBouncer
exporter_metric: pgbouncer_up

identity:
  kind: store
  names: [pgbouncer]
  metrics: [pgbouncer_up]
  backend_products: [postgresql]
  callee_labels: {pgbouncer_databases_current_connections: [host, port]}
  log_pattern: '\[[0-9]+\] (?:LOG|WARNING|ERROR) (?:[CS]-0x[0-9a-f]+:|stats: [0-9]+ xacts/s)'

queries:
  promql:
    # prometheus-community's exporter, and the fewer metrics of spreaker's and of Debian's.
    shared: true
    replicas: true
    claims: pgbouncer_.*
    rules:
      - {metric: pgbouncer_up, read: [min]}
      - {metric: pgbouncer_(pools_client_waiting_connections|waiting_clients), read: [sum], name: pgbouncer_waiting_clients}
      - {metric: pgbouncer_pools_client_maxwait_seconds}
      - {metric: pgbouncer_used_clients}
      - {metric: pgbouncer_config_max_client_conn(ections)?, name: pgbouncer_max_clients}
      # The pool size applies to each user of a database.
      - {metric: pgbouncer_pools_server_active_connections, where: &not_console 'database!="pgbouncer"', keep: [database]}
      - {metric: pgbouncer_databases_(database_)?pool_size, where: *not_console, keep: [database], name: pgbouncer_pool_size}
      - {metric: pgbouncer_stats_(totals_)?queries(_pooled)?_total, read: [rate], name: pgbouncer_queries}

series:
  pgbouncer_up: {role: up}
  pgbouncer_waiting_clients: {signal: connection_limit, floor: 2}
  pgbouncer_pools_client_maxwait_seconds: {signal: connection_limit, floor: 1}
  pgbouncer_used_clients: {signal: connections, floor: 20, resource: connections, limit: pgbouncer_max_clients}
  pgbouncer_max_clients: {role: limit, setting: max_client_conn}
  pgbouncer_pools_server_active_connections: {signal: connections, floor: 10, resource: pool, limit: pgbouncer_pool_size}
  pgbouncer_pool_size: {role: limit, setting: pool_size}
  pgbouncer_queries_per_second: {signal: traffic, floor: 1}

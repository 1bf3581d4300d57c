name: Go
runtime: true

queries:
  promql:
    targets: services
    replicas: true
    claims: go_.*
    rules:
      - {metric: go_goroutines}
      - {metric: go_sql_(stats_connections_in_use|in_use_connections), keep: [db_name], name: go_sql_in_use_connections, merge: true}
      - metric: go_sql_(stats_connections_max_open|max_open_connections)
        keep: [db_name]
        name: go_sql_max_open_connections
        query: max by ($by) ($metric{$scope} > 0)
        merge: true
      - {metric: go_sql_wait_duration_seconds_total, read: [rate]}

series:
  go_goroutines: {signal: other, floor: 1000}
  go_sql_in_use_connections: {signal: connections, floor: 5, resource: pool, limit: go_sql_max_open_connections}
  go_sql_max_open_connections: {role: limit, setting: SetMaxOpenConns}
  go_sql_wait_duration_seconds_per_second: {signal: connection_limit, floor: 0.1}

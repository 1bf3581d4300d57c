name: ClickHouse
priority: 50
ports: [8123]
server_pattern: clickhouse
client_pattern: clickhouse|db::exception

identity:
  kind: store
  names: [clickhouse]
  metrics: [ClickHouseMetrics_Query, clickhouse_up]

rejections:
  auth_failure: password is incorrect,? or there is no user with such name

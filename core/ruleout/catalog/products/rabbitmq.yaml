name: RabbitMQ
exporter_metric: rabbitmq_up
priority: 90
ports: [5672]
url_schemes: [amqp]
server_pattern: rabbit
client_pattern: rabbit|amqp|access_refused

identity:
  kind: store
  names: [rabbitmq, rabbit]
  metrics: [rabbitmq_identity_info, rabbitmq_build_info, rabbitmq_up]
  client_metrics: [rabbitmq_published_total, rabbitmq_consumed_total]
  log_pattern: '\[(?:info|notice|warning|error)\] <0\.[0-9]+\.0>'

rejections:
  auth_failure: access_refused

queries:
  promql:
    # The built-in plugin, whose `up` is the broker's own. `rabbitmq_up` is from kbudde's exporter.
    shared: true
    replicas: true
    claims: rabbitmq_(?!published_|consumed_|failed_to_).*|erlang_(vm|mnesia)_.*|telemetry_scrape_.*
    rules:
      - {metric: rabbitmq_up, read: [min]}
      - {metric: rabbitmq_queue_(messages_ready|messages_unacked|consumers), read: [sum], keep: [queue]}
      - {metric: rabbitmq_(connections|process_(open_fds|max_fds|resident_memory_bytes)|resident_memory_limit_bytes)}
      - {metric: rabbitmq_alarms_(memory_used|free_disk_space)_watermark|rabbitmq_erlang_uptime_seconds}
      - {metric: rabbitmq_global_messages_(received|redelivered)_total, read: [rate]}
      - {metric: rabbitmq_build_info, keep: [rabbitmq_version]}

series:
  rabbitmq_up: {role: up}
  rabbitmq_queue_messages_ready: {signal: queue, floor: 50}
  rabbitmq_queue_messages_unacked: {signal: queue, floor: 100}
  rabbitmq_queue_consumers: {signal: queue, higher_is_better: true}
  rabbitmq_connections: {signal: connections, floor: 100}
  rabbitmq_process_open_fds: {signal: connections, floor: 200, resource: descriptors, limit: rabbitmq_process_max_fds}
  rabbitmq_process_max_fds: {role: limit, setting: ulimit -n}
  rabbitmq_process_resident_memory_bytes: {signal: memory, resource: memory, limit: rabbitmq_resident_memory_limit_bytes}
  rabbitmq_resident_memory_limit_bytes: {role: limit, setting: vm_memory_high_watermark}
  rabbitmq_alarms_memory_used_watermark: {signal: allocation_failure, floor: 1}
  rabbitmq_alarms_free_disk_space_watermark: {signal: disk_full, floor: 1}
  rabbitmq_erlang_uptime_seconds: {role: uptime}
  rabbitmq_global_messages_received_per_second: {signal: traffic, floor: 1}
  rabbitmq_global_messages_redelivered_per_second: {signal: retries, floor: 1}
  rabbitmq_build_info: {role: version, version_label: rabbitmq_version}

name: Kafka
exporter_metric: kafka_brokers
priority: 100
ports: [9092]
server_pattern: kafka
client_pattern: kafka

identity:
  kind: store
  names: [kafka]
  metrics: [kafka_brokers, kafka_server_replicamanager_leadercount]
  address_labels: {kafka_broker_info: address}
  caller_labels: {kafka_consumergroup_members: consumergroup}
  client_metrics: [kafka_consumer_connection_count, kafka_producer_connection_count]
  log_pattern: '\((?:kafka\.(?:server|log|controller|coordinator|cluster)|state\.change)\.[A-Za-z.]+\)'

log_patterns:
  dns_failure: no resolvable bootstrap urls
  replication_lag:
    - shrinking isr
    - notenoughreplicas
fallback_log_patterns:
  connection_failure: nobrokersavailable

queries:
  promql:
    shared: true
    claims: kafka_(?!producer_|consumer_).*
    rules:
      # A lag of -1 means that the group has committed no offset.
      - metric: kafka_consumergroup_lag
        by: [consumergroup]
        query: sum by ($by) ($metric{$scope} >= 0)
      - {metric: kafka_consumergroup_members, by: [consumergroup], name: kafka_consumers_alive}
      - {metric: kafka_brokers}
      - {metric: kafka_topic_partition_under_replicated_partition, read: [sum]}
      - {metric: kafka_topic_partition_current_offset, where: 'topic!~"__.*"', read: [rate], name: kafka_messages}

series:
  kafka_consumergroup_lag: {signal: queue, floor: 50}
  kafka_consumers_alive: {signal: availability, higher_is_better: true}
  kafka_brokers: {signal: availability, higher_is_better: true}
  kafka_topic_partition_under_replicated_partition: {signal: replication_lag, floor: 1}
  kafka_messages_per_second: {signal: traffic, floor: 1}

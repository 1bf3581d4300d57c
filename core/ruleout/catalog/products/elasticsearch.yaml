name: Elasticsearch
exporter_metric: elasticsearch_clusterinfo_up
priority: 110
ports: [9200]
server_pattern: elastic|opensearch
client_pattern: elastic|opensearch|cluster_?block|flood.stage

identity:
  kind: store
  names: [elasticsearch, opensearch, es]
  abbreviations: [es]
  metrics: [elasticsearch_cluster_health_status, elasticsearch_clusterinfo_up, elasticsearch_cluster_health_up]
  log_pattern: '\]\[o\.[eo]\.[a-z]\.'

rejections:
  disk_full:
    - flood.stage watermark
    - 'blocked by: \[forbidden/12/'
  read_only: 'blocked by: \[forbidden/[0-9]+/(?:index write|(?:index|cluster) read-only)'

queries:
  promql:
    shared: true
    claims: elasticsearch_(?!client_).*
    rules:
      - {metric: elasticsearch_(cluster_health|node_stats)_up, read: [min], name: elasticsearch_up}
      - metric: elasticsearch_cluster_health_status
        where: color="red"
        name: elasticsearch_primary_shards_available
        query: 1 - max by ($by) ($metric{$scope})
      - {metric: elasticsearch_cluster_health_(unassigned_shards|number_of_pending_tasks)}
      - {metric: elasticsearch_jvm_memory_(used|max)_bytes, where: 'area="heap"', keep: [name]}
      - metric: elasticsearch_filesystem_data_available_bytes
        keep: [name]
        name: elasticsearch_disk_used_bytes
        query: max by ($by) (elasticsearch_filesystem_data_size_bytes{$scope} - $metric{$scope})
      - {metric: elasticsearch_filesystem_data_size_bytes, keep: [name]}
      - {metric: elasticsearch_thread_pool_rejected_count|elasticsearch_breakers_tripped, read: [rate]}
      - {metric: elasticsearch_thread_pool_queue_count}
      - {metric: elasticsearch_indices_search_query_total, read: [rate]}
      - metric: elasticsearch_indices_search_query_time_seconds
        name: elasticsearch_query_duration_seconds
        query: >-
          sum by ($by) (rate($metric{$scope}[$rate]))
          / sum by ($by) (rate(elasticsearch_indices_search_query_total{$scope}[$rate]))
      - {metric: elasticsearch_clusterinfo_version_info, keep: [version]}

series:
  elasticsearch_up: {role: up}
  elasticsearch_primary_shards_available: {signal: availability, higher_is_better: true}
  elasticsearch_cluster_health_unassigned_shards: {signal: replication_lag, floor: 1}
  elasticsearch_cluster_health_number_of_pending_tasks: {signal: queue, floor: 10}
  elasticsearch_jvm_memory_used_bytes: {signal: memory, resource: memory, limit: elasticsearch_jvm_memory_max_bytes}
  elasticsearch_jvm_memory_max_bytes: {role: limit, setting: -Xmx}
  elasticsearch_disk_used_bytes: {signal: disk, resource: disk, limit: elasticsearch_filesystem_data_size_bytes}
  elasticsearch_filesystem_data_size_bytes: {role: limit}
  elasticsearch_thread_pool_rejected_per_second: {signal: queue, floor: 0.1}
  elasticsearch_breakers_tripped_per_second: {signal: allocation_failure, floor: 0.1}
  elasticsearch_thread_pool_queue_count: {signal: queue, floor: 50}
  elasticsearch_indices_search_query_per_second: {signal: traffic, floor: 1}
  elasticsearch_query_duration_seconds: {signal: query_latency, floor: 0.02}
  elasticsearch_clusterinfo_version_info: {role: version}

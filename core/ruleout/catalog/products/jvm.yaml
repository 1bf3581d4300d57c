# The Java virtual machine, with the HikariCP connection pool and Micrometer.
name: JVM
runtime: true

log_patterns:
  allocation_failure:
    - gc overhead limit exceeded
    - insufficient memory for the java runtime
    - could not reserve enough space for
  connection_limit: connection is not available, request timed out
  locks: java-level deadlock
  process_crash: a fatal error has been detected

metric_tokens:
  connection_pool: hikaricp

queries:
  promql:
    # Micrometer, the Prometheus client and OpenTelemetry each spell these in their own way.
    replicas: true
    claims: (jvm|hikaricp|jdbc_connections|tomcat|system_cpu|system_load|executor)_.*|disk_(free|total)_bytes
    rules:
      - metric: jvm_memory_(used_bytes|bytes_used)
        where: &heap 'area!="nonheap",jvm_memory_type!="non_heap"'
        read: [sum]
        name: jvm_heap_used_bytes
        merge: true
      # A pool without a limit of its own reports -1.
      - metric: jvm_memory_(max_bytes|bytes_max|limit_bytes)
        where: *heap
        name: jvm_heap_max_bytes
        query: sum by ($by) ($metric{$scope} > 0)
        merge: true
      - {metric: jvm_gc_(collection|pause|duration)_seconds_sum, read: [rate], name: jvm_gc_seconds, merge: true}
      - {metric: process_files_(open|max)_files|process_cpu_usage|tomcat_threads_(busy|config_max)_threads}
      - {metric: hikaricp_(connections_active|active_connections), keep: [pool], name: hikaricp_connections_active, merge: true}
      - {metric: hikaricp_(connections_max|max_connections), keep: [pool], name: hikaricp_connections_max, merge: true}
      - {metric: hikaricp_(connections_pending|pending_threads), name: hikaricp_connections_pending, merge: true}
      - {metric: hikaricp_connections?_timeout_total, read: [rate], name: hikaricp_connection_timeouts, merge: true}
      - {metric: http_server_requests_seconds_count, read: [rate, failures], name: http_requests_served}
      - metric: http_server_requests_seconds_count
        name: http_server_latency_seconds_mean
        replicas: false
        query: >-
          sum by ($by) (rate(http_server_requests_seconds_sum{$scope}[$rate])) / sum by ($by) (rate($metric{$scope}[$rate]))

series:
  jvm_heap_used_bytes: {signal: memory, resource: memory, limit: jvm_heap_max_bytes}
  jvm_heap_max_bytes: {role: limit, setting: -Xmx}
  jvm_gc_seconds_per_second: {signal: memory, floor: 0.05}
  process_files_open_files: {signal: connections, floor: 200, resource: descriptors, limit: process_files_max_files}
  process_files_max_files: {role: limit, setting: ulimit -n}
  process_cpu_usage: {signal: cpu, floor: 0.05}
  tomcat_threads_busy_threads: {signal: other, floor: 20, resource: threads, limit: tomcat_threads_config_max_threads}
  tomcat_threads_config_max_threads: {role: limit, setting: server.tomcat.threads.max}
  hikaricp_connections_active: {signal: connections, floor: 5, resource: pool, limit: hikaricp_connections_max}
  hikaricp_connections_max: {role: limit, setting: maximumPoolSize}
  hikaricp_connections_pending: {signal: connection_limit, floor: 2}
  hikaricp_connection_timeouts_per_second: {signal: connection_limit, floor: 0.05}
  http_requests_served_per_second: {signal: traffic}
  http_requests_served_error_percent: {signal: errors, floor: 1}
  http_server_latency_seconds_mean: {signal: latency, floor: 0.01}

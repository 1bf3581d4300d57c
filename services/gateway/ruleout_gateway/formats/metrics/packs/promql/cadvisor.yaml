# A series without an image sums up a whole pod, which would count everything twice.
by: [pod, container_label_com_docker_compose_service, name]
claims: container_.*|machine_.*|cadvisor_.*
rules:
  - metric: container_cpu_usage_seconds_total
    where: image!=""
    read: [rate]
    name: container_cpu_seconds
  - metric: container_cpu_cfs_throttled_periods_total
    where: image!=""
    name: container_cpu_throttled_percent
    query: >-
      100 * sum by ($by) (rate($metric{$scope}[$rate]))
      / sum by ($by) (rate(container_cpu_cfs_periods_total{$scope}[$rate]))
  - metric: container_memory_working_set_bytes
    where: image!=""
    read: [sum]
  # A pod has no limit if one of its containers has none.
  - metric: container_spec_memory_limit_bytes
    where: image!="",container!="POD",image!~".*pause.*"
    query: sum by ($by) ($metric{$scope}) unless count by ($by) ($metric{$scope} == 0)
  - metric: container_oom_events_total
    where: image!=""
    read: [sum]
  - metric: container_network_(receive|transmit)_(bytes|packets_dropped)_total
    read: [rate]
  - metric: container_fs_(reads|writes)_bytes_total
    where: image!=""
    read: [rate]

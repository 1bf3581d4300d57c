name: host
runtime: true
exporter_metric: node_exporter_build_info

queries:
  promql:
    by: [node, nodename, kubernetes_node, instance]
    shared: true
    claims: node_.*
    rules:
      - metric: node_cpu_seconds_total
        where: mode="idle"
        name: node_cpu_busy_percent
        query: 100 * (1 - avg by ($by) (rate($metric{$scope}[$rate])))
      - metric: node_memory_MemAvailable_bytes
        name: node_memory_used_bytes
        query: max by ($by) (node_memory_MemTotal_bytes{$scope} - $metric{$scope})
      - {metric: node_memory_MemTotal_bytes}
      # As in `df`, the blocks that are reserved for root count neither as used nor as capacity.
      - metric: node_filesystem_free_bytes
        where: &writable_mounts 'fstype!~"overlay|squashfs|iso9660|erofs|ramfs|nsfs",mountpoint!~"/(run|var/lib/kubelet/pods)/.*"'
        keep: [mountpoint]
        name: node_filesystem_used_bytes
        query: max by ($by) (node_filesystem_size_bytes{$scope} - $metric{$scope})
      - metric: node_filesystem_size_bytes
        where: *writable_mounts
        keep: [mountpoint]
        name: node_filesystem_capacity_bytes
        query: max by ($by) ($metric{$scope} - node_filesystem_free_bytes{$scope} + node_filesystem_avail_bytes{$scope}) > 0
      - metric: node_filesystem_files_free
        where: *writable_mounts
        keep: [mountpoint]
        name: node_filesystem_used_inodes
        query: max by ($by) (node_filesystem_files{$scope} - $metric{$scope})
      - {metric: node_filesystem_files, where: *writable_mounts, keep: [mountpoint], query: 'max by ($by) ($metric{$scope} > 0)'}
      - {metric: node_filesystem_readonly, where: *writable_mounts, keep: [mountpoint]}
      - metric: node_disk_io_time_seconds_total
        name: node_disk_busy_percent
        query: 100 * max by ($by) (rate($metric{$scope}[$rate]))
      - {metric: node_pressure_(memory|io)_waiting_seconds_total|node_netstat_Tcp_RetransSegs, read: [rate]}
      - {metric: node_nf_conntrack_entries(_limit)?|node_vmstat_oom_kill|node_boot_time_seconds}
      - {metric: node_uname_info, by: [node, kubernetes_node, instance], keep: [nodename], name: node_name_info}

series:
  node_cpu_busy_percent: {signal: cpu, floor: 70}
  node_memory_used_bytes: {signal: memory, resource: memory, limit: node_memory_MemTotal_bytes}
  node_memory_MemTotal_bytes: {role: limit, setting: MemTotal}
  node_filesystem_used_bytes: {signal: disk, floor: 1.0e+6, resource: disk, limit: node_filesystem_capacity_bytes}
  node_filesystem_capacity_bytes: {role: limit}
  node_filesystem_used_inodes: {signal: disk, floor: 1000, resource: inodes, limit: node_filesystem_files}
  node_filesystem_files: {role: limit}
  node_filesystem_readonly: {signal: read_only, floor: 1}
  node_disk_busy_percent: {signal: disk, floor: 70}
  node_pressure_memory_waiting_seconds_per_second: {signal: memory, floor: 0.1}
  node_pressure_io_waiting_seconds_per_second: {signal: disk, floor: 0.3}
  node_netstat_Tcp_RetransSegs_per_second: {signal: packet_loss, floor: 5}
  node_nf_conntrack_entries: {signal: connections, floor: 10000, resource: connections, limit: node_nf_conntrack_entries_limit}
  node_nf_conntrack_entries_limit: {role: limit, setting: nf_conntrack_max}
  node_boot_time_seconds: {role: start_time}
  node_name_info: {role: identity}

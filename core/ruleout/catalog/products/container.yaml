# The series of the gateway's packs `cadvisor` and `kube_state_metrics` that have a limit.
name: container
runtime: true

series:
  container_memory_working_set_bytes: {signal: memory, resource: memory, limit: container_spec_memory_limit_bytes}
  container_spec_memory_limit_bytes: {role: limit}
  kubelet_volume_stats_used_bytes: {signal: disk, resource: disk, limit: kubelet_volume_stats_capacity_bytes}
  kubelet_volume_stats_capacity_bytes: {role: limit}
  kubelet_volume_stats_inodes_used: {signal: disk, floor: 1000, resource: inodes, limit: kubelet_volume_stats_inodes}
  kubelet_volume_stats_inodes: {role: limit}

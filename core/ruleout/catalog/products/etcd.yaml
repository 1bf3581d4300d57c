name: etcd

identity:
  kind: store
  names: [etcd]
  metrics: [etcd_server_has_leader]
  log_pattern: '"caller":"(?:etcdserver|etcdmain|mvcc|rafthttp|embed)/'

rejections:
  disk_full: database space exceeded

queries:
  promql:
    shared: true
    replicas: true
    claims: etcd_.*|os_fd_(used|limit)
    rules:
      - {metric: etcd_server_has_leader, read: [min]}
      - {metric: etcd_mvcc_db_total_size_in_bytes|etcd_server_(quota_backend_bytes|proposals_pending)}
      - {metric: etcd_server_proposals_failed_total, read: [rate]}
      - {metric: etcd_(disk_wal_fsync_duration|network_peer_round_trip_time)_seconds_bucket, read: [p95]}
      - {metric: etcd_server_version, keep: [server_version]}

series:
  etcd_server_has_leader: {role: up}
  etcd_mvcc_db_total_size_in_bytes: {signal: disk, floor: 1.0e+8, resource: disk, limit: etcd_server_quota_backend_bytes}
  etcd_server_quota_backend_bytes: {role: limit, setting: quota-backend-bytes}
  etcd_server_proposals_pending: {signal: queue, floor: 10}
  etcd_server_proposals_failed_per_second: {signal: errors, floor: 0.1}
  etcd_disk_wal_fsync_duration_seconds_p95: {signal: disk, floor: 0.05}
  etcd_network_peer_round_trip_time_seconds_p95: {signal: network_delay, floor: 0.05}
  etcd_server_version: {role: version, version_label: server_version}

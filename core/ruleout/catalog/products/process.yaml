# What Prometheus and its client libraries record of any process.
name: process
runtime: true

queries:
  promql:
    targets: services
    replicas: true
    claims: process_(virtual|max|network|heap|uptime)_.*
    rules:
      - {metric: up, read: [min], replicas: always}
      - {metric: up, read: [min], replicas: always, targets: exporters, name: exporter_up}
      - {metric: process_cpu_seconds_total, read: [rate]}
      - {metric: process_(resident_memory_bytes|open_fds|max_fds|start_time_seconds)}
      - {metric: process_start_time_seconds, read: [changes], name: process_restarts_total}
      - metric: >-
          (?!.*exporter|(go|python|nodejs|jvm|dotnet|etcd|elasticsearch|rabbitmq|proxy|kube\w*|cadvisor|prometheus|alertmanager|grafana|loki|thanos|tempo|cortex|pushgateway)_)(\w*_)?(build|version|app|application|service|release|deployment)_(info|version)
        name: build_version_info
        keep: [version, app_version, revision, commit, git_commit, git_sha]
        merge: true
      - {metric: target_info, where: 'service_version!=""', keep: [service_version], name: service_version_info}

series:
  up: {role: up}
  exporter_up: {role: exporter_up}
  process_cpu_seconds_per_second: {signal: cpu, floor: 0.05}
  process_resident_memory_bytes: {signal: memory}
  process_open_fds: {signal: connections, floor: 100, resource: descriptors, limit: process_max_fds}
  process_max_fds: {role: limit, setting: ulimit -n}
  process_start_time_seconds: {role: start_time}
  process_restarts_total: {signal: restarts}
  build_version_info: {role: version}
  service_version_info: {role: version, version_label: service_version}

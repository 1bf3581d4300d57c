# For metrics that no other pack knows: Prometheus' naming conventions say how to read them. The likeliest to matter come first.
fallback: true
claims: >-
  (ALERTS|scrape_|prometheus_|promhttp_|alertmanager_|grafana_|loki_|cortex_|thanos_|tempo_|jaeger_|net_conntrack_|apiserver_|rest_client_|workqueue_|scheduler_|kubeproxy_|controller_runtime_).*|.*_(created|info|sum|timestamp_seconds|seconds_max)
rules:
  - metric: .*(latency|duration|seconds).*_bucket
    read: [p50, p95]
    keep: [peer]
  - metric: (?i).*(error|fail|timeout|exception|reject|retr(y|ies)).*_total
    read: [rate]
    keep: [peer]
  - metric: .*(restarts?|oom).*_total
    read: [sum]
  - metric: .*(request|call|handled)s?_total
    read: [rate, failures]
    replicas: true
  # The name differs from the request counter's, since one service may have only the counter and another only the timer.
  - metric: (.*(?:request|call))s?(_(duration|latency|time)(_(milli)?seconds)?|_(milli)?seconds)_count
    read: [rate, failures]
    name: \1s_timed
    replicas: true
  - metric: (?i).*(cpu|disk|network|bytes|message|job|event).*_total
    read: [rate]
    replicas: true
  # A limit is read like the usage beside it, so that the two can be compared.
  - metric: .*_(used|in_use|active|busy|checked_out|max|limit|capacity)(_bytes|_connections)?
    read: [avg]
    keep: [pool]
    replicas: true
  - metric: >-
      (?i)(?!.*_(total|bucket)$)(?!.*(seconds|duration|bytes|size)_count$).*(latenc|duration|error|fail|success|availab|request|rps|qps|throughput|workload|cpu|mem|disk|network|tcp|packet|pool|conn|queue|lag|pending|backlog|lock|restart|throttl|retr(y|ies)|behind|healthy|_up$).*
    read: [avg]
    keep: [quantile]
    replicas: true

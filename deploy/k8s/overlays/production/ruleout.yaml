# Every role reads this file, so keep secrets out of it. docs/configuration.md lists the settings.
sources:
  kubernetes: {}
  # prometheus: {url: "http://prometheus.monitoring:9090"}
nats:
  replicas: 3
retention:
  data_days: 30

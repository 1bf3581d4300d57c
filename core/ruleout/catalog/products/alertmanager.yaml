name: Alertmanager

identity:
  kind: monitoring
  names: [alertmanager]
  metrics: [alertmanager_build_info]

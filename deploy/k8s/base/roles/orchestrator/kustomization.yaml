resources: [../../workload]
nameSuffix: -orchestrator
labels:
  - {pairs: {app.kubernetes.io/component: orchestrator}, includeSelectors: true}

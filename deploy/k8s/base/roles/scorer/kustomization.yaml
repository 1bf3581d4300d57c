resources: [../../workload]
nameSuffix: -scorer
labels:
  - {pairs: {app.kubernetes.io/component: scorer}, includeSelectors: true}

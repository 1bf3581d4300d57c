resources: [../../workload, service.yaml]
nameSuffix: -api
labels:
  - {pairs: {app.kubernetes.io/component: api}, includeSelectors: true}
patches:
  - path: deployment.yaml

resources: [../../workload, service.yaml]
nameSuffix: -tools
labels:
  - {pairs: {app.kubernetes.io/component: tools}, includeSelectors: true}
patches:
  - path: deployment.yaml

# What every pool of agents has.
resources: [../workload]
nameSuffix: -agents
labels:
  - {pairs: {app.kubernetes.io/component: agents}, includeSelectors: true}
patches:
  - path: deployment.yaml

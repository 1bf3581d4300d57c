resources: [../server]
nameSuffix: -mongo
labels:
  - {pairs: {app.kubernetes.io/name: mongo}, includeSelectors: true}
patches:
  - path: stateful-set.yaml

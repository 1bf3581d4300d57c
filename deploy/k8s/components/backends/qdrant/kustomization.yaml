resources: [../server]
nameSuffix: -qdrant
labels:
  - {pairs: {app.kubernetes.io/name: qdrant}, includeSelectors: true}
patches:
  - path: stateful-set.yaml

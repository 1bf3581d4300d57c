resources: [../../workload, service.yaml]
nameSuffix: -learning
labels:
  - {pairs: {app.kubernetes.io/component: learning}, includeSelectors: true}
patches:
  - path: deployment.yaml
  # Every replica would index the same lessons, and a search takes only milliseconds.
  - patch: "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: ruleout}, $patch: delete}"

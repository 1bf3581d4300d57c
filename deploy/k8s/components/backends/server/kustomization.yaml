# What each back end has. Each names its own port `client`.
resources: [stateful-set.yaml, service.yaml, network-policy.yaml]
labels:
  - {pairs: {app.kubernetes.io/component: backend}, includeSelectors: true}

# What every role and pool has. Each adds a suffix to the names, and the label that says what to run.
resources: [deployment.yaml, disruption-budget.yaml, autoscaler.yaml]
labels:
  - {pairs: {app.kubernetes.io/name: ruleout}, includeSelectors: true}

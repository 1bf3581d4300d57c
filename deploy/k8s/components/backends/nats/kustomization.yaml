resources: [../server]
nameSuffix: -nats
labels:
  - {pairs: {app.kubernetes.io/name: nats}, includeSelectors: true}
patches:
  - path: stateful-set.yaml
configMapGenerator:
  - name: ruleout
    literals: ["ruleout.conf=authorization { user: ruleout, password: $NATS_PASSWORD }"]

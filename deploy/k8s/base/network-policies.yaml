apiVersion: v1
kind: List
items:
  # This one shuts out whatever no policy allows.
  - &policy
    apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: ruleout}
    spec:
      podSelector: &ruleout {matchLabels: {app.kubernetes.io/name: ruleout}}
      policyTypes: [Ingress, Egress]
      ingress:
        - from: [&monitoring {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
          ports: [{port: 9464}]
      egress:
        - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
        - to: [*monitoring]
          ports: [{port: 4317}, {port: 4318}]  # OTLP

  # NATS and MongoDB, wherever they run.
  - <<: *policy
    metadata: {name: ruleout-to-backends}
    spec:
      podSelector: *ruleout
      policyTypes: [Egress]
      egress:
        - ports: [{port: 4222}, {port: 27017}]

  # Slack, notifications, language models and text models.
  - <<: *policy
    metadata: {name: ruleout-to-https}
    spec:
      podSelector: {matchLabels: {ruleout/https: "true"}}
      policyTypes: [Egress]
      egress:
        - ports: [{port: 443}]

  - <<: *policy
    metadata: {name: ruleout-api}
    spec:
      podSelector: {matchLabels: {app.kubernetes.io/name: ruleout, app.kubernetes.io/component: api}}
      policyTypes: [Ingress]
      ingress:
        - from: [*monitoring, {namespaceSelector: {matchLabels: {ruleout/client: "true"}}}]
          ports: [{port: 8080}, {port: 7411}]

  - <<: *policy
    metadata: {name: ruleout-agents}
    spec:
      podSelector: &agents {matchLabels: {app.kubernetes.io/name: ruleout, app.kubernetes.io/component: agents}}
      policyTypes: [Egress]
      egress:
        - to: [{podSelector: &tools {matchLabels: {app.kubernetes.io/name: ruleout, app.kubernetes.io/component: tools}}}]
          ports: [{port: 7412}]

  # Its sources may be anywhere.
  - <<: *policy
    metadata: {name: ruleout-tools}
    spec:
      podSelector: *tools
      policyTypes: [Ingress, Egress]
      ingress:
        - from: [{podSelector: *agents}]
          ports: [{port: 7412}]
      egress: [{}]

  - <<: *policy
    metadata: {name: ruleout-to-learning}
    spec:
      podSelector: &searchers
        matchLabels: {app.kubernetes.io/name: ruleout}
        matchExpressions: [{key: ruleout/pool, operator: In, values: [sre, reasoner]}]
      policyTypes: [Egress]
      egress:
        - to: [{podSelector: &learning {matchLabels: {app.kubernetes.io/name: ruleout, app.kubernetes.io/component: learning}}}]
          ports: [{port: 7413}]

  - <<: *policy
    metadata: {name: ruleout-learning}
    spec:
      podSelector: *learning
      policyTypes: [Ingress, Egress]
      ingress:
        - from: [{podSelector: *searchers}]
          ports: [{port: 7413}]
      egress:
        - ports: [{port: 6333}]  # Qdrant

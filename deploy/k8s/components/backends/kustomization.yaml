# One NATS, one MongoDB and one Qdrant, with the passwords in the Secret `ruleout`. None has a second copy.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [nats, mongo, qdrant]

patches:
  - {path: addresses.yaml, target: {kind: Deployment}}
  - target: {kind: Deployment, name: ruleout-learning}
    path: qdrant-address.yaml
  - target: {kind: NetworkPolicy, name: ruleout-(to-backends|learning)}
    patch: |
      - op: add
        path: /spec/egress/0/to
        value: [{podSelector: {matchLabels: {app.kubernetes.io/component: backend}}}]

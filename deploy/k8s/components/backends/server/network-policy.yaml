# Only Ruleout may call it, and it may call nobody.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ruleout}
spec:
  podSelector: {matchLabels: {}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {matchExpressions: [{key: app.kubernetes.io/name, operator: In, values: [ruleout]}]}}]
      ports: [{port: client}]

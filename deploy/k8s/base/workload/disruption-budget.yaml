apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ruleout}
spec:
  maxUnavailable: 1
  # An outage of NATS or MongoDB makes every pod unready, and must not stop a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {}}

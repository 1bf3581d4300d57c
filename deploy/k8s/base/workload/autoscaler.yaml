apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: ruleout}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: ruleout}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    # A share of one core, not of the request: one core is about all that a process can use.
    - {type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 600m}}}

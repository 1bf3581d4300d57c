apiVersion: v1
kind: Service
metadata: {name: ruleout}
spec:
  clusterIP: None

# For workloads that hold an incident's tables. Of the pools, `extractor` parses them, and the others only if a blob is missing.
apiVersion: apps/v1
kind: Deployment
metadata: {name: ruleout}
spec:
  template:
    spec:
      containers:
        - name: ruleout
          resources:
            requests: {memory: 512Mi}
            limits: {memory: 3Gi}

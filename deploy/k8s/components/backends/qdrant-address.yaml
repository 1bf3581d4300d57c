apiVersion: apps/v1
kind: Deployment
metadata: {name: ruleout}
spec:
  template:
    spec:
      containers:
        - name: ruleout
          env:
            - {name: RULEOUT_QDRANT_URL, value: "http://ruleout-qdrant:6333", valueFrom: null}

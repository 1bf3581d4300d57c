apiVersion: apps/v1
kind: Deployment
metadata: {name: ruleout}
spec:
  template:
    metadata:
      # For an embedding model or a hosted Qdrant.
      labels: {ruleout/https: "true"}
    spec:
      containers:
        - name: ruleout
          env:
            - {name: RULEOUT_LEARNING__LISTEN, value: "0.0.0.0:7413"}
            # Without Qdrant, the search runs in memory.
            - {name: RULEOUT_QDRANT_URL, valueFrom: {secretKeyRef: {name: ruleout, key: QDRANT_URL, optional: true}}}
            - {name: RULEOUT_QDRANT__API_KEY, valueFrom: {secretKeyRef: {name: ruleout, key: QDRANT_API_KEY, optional: true}}}
          ports:
            - {name: search, containerPort: 7413}

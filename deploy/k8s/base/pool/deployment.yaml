apiVersion: apps/v1
kind: Deployment
metadata: {name: ruleout}
spec:
  template:
    spec:
      containers:
        - name: ruleout
          args: [serve, $(ROLE), --pool, $(POOL), --port, "8080"]
          env:
            - {name: POOL, valueFrom: {fieldRef: {fieldPath: "metadata.labels['ruleout/pool']"}}}
            - {name: RULEOUT_TOOLS__ADDRESS, value: "ruleout-tools:7412"}
            - {name: RULEOUT_LEARNING__ADDRESS, value: "ruleout-learning:7413"}

apiVersion: apps/v1
kind: Deployment
metadata: {name: ruleout}
spec:
  template:
    spec:
      containers:
        - name: ruleout
          env:
            - {name: RULEOUT_TOOLS__TOKEN, valueFrom: {secretKeyRef: {name: ruleout, key: TOOLS_TOKEN}}}

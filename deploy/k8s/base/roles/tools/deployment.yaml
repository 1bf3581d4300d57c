apiVersion: apps/v1
kind: Deployment
metadata: {name: ruleout}
spec:
  # An old pod stays until DNS caches have the new one, which is how agents find it.
  minReadySeconds: 30
  template:
    spec:
      serviceAccountName: ruleout-tools
      containers:
        - name: ruleout
          envFrom:
            - configMapRef: {name: ruleout-environment}
            - secretRef: {name: ruleout-sources, optional: true}
          env:
            - {name: RULEOUT_TOOLS__LISTEN, value: "0.0.0.0:7412"}
          ports:
            - {name: tools, containerPort: 7412}

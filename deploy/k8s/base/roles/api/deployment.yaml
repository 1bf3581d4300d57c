apiVersion: apps/v1
kind: Deployment
metadata: {name: ruleout}
spec:
  template:
    spec:
      containers:
        - name: ruleout
          envFrom:
            - configMapRef: {name: ruleout-environment}
            - secretRef: {name: ruleout-api, optional: true}
          env:
            - {name: RULEOUT_API_TOKEN, valueFrom: {secretKeyRef: {name: ruleout, key: ADMIN_TOKEN}}}
            - {name: RULEOUT_API__GRPC_PORT, value: "7411"}
          ports:
            - {name: grpc, containerPort: 7411}

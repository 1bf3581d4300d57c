apiVersion: apps/v1
kind: Deployment
metadata: {name: ruleout}
spec:
  template:
    spec:
      containers:
        - name: ruleout
          env:
            - {name: NATS_PASSWORD, valueFrom: {secretKeyRef: {name: ruleout, key: NATS_PASSWORD}}}
            - {name: MONGO_PASSWORD, valueFrom: {secretKeyRef: {name: ruleout, key: MONGO_PASSWORD}}}
            - name: RULEOUT_NATS_URL
              value: nats://ruleout:$(NATS_PASSWORD)@ruleout-nats:4222
              valueFrom: null
            - name: RULEOUT_MONGO_URL
              value: mongodb://ruleout:$(MONGO_PASSWORD)@ruleout-mongo:27017/ruleout?authSource=admin
              valueFrom: null

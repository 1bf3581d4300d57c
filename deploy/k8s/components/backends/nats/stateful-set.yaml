apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ruleout}
spec:
  template:
    spec:
      containers:
        - name: server
          image: nats:2.11-alpine
          args: [nats-server, --config, /etc/nats/ruleout.conf, --jetstream, --store_dir, /data]
          env:
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: ruleout, key: NATS_PASSWORD}}}
            # NATS parses the value, and without the quotes would take one that starts with a digit for a number.
            - {name: NATS_PASSWORD, value: '"$(PASSWORD)"'}
          ports: [{name: client, containerPort: 4222}]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/nats, readOnly: true}
      volumes:
        - {name: config, configMap: {name: ruleout}}

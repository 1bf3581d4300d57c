apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ruleout}
spec:
  template:
    spec:
      containers:
        - name: server
          image: mongo:8.0
          args: [mongod, --auth, --bind_ip_all, --quiet, --wiredTigerCacheSizeGB, "0.5"]
          env:
            - {name: MONGO_INITDB_ROOT_USERNAME, value: ruleout}
            - {name: MONGO_INITDB_ROOT_PASSWORD, valueFrom: {secretKeyRef: {name: ruleout, key: MONGO_PASSWORD}}}
          ports: [{name: client, containerPort: 27017}]
          resources:
            requests: {memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext: {runAsUser: 999, runAsGroup: 999}
          volumeMounts:
            - {name: data, mountPath: /data/db}

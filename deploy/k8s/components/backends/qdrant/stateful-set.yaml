apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ruleout}
spec:
  template:
    spec:
      containers:
        - name: server
          image: qdrant/qdrant:v1.20.1-unprivileged
          env:
            - {name: QDRANT__SERVICE__API_KEY, valueFrom: {secretKeyRef: {name: ruleout, key: QDRANT_API_KEY}}}
            - {name: QDRANT__TELEMETRY_DISABLED, value: "true"}
            - {name: QDRANT__STORAGE__SNAPSHOTS_PATH, value: /qdrant/storage/snapshots}
            - {name: QDRANT_INIT_FILE_PATH, value: /tmp/initialized}
          ports: [{name: client, containerPort: 6333}]
          volumeMounts:
            - {name: data, mountPath: /qdrant/storage}

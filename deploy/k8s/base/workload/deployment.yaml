apiVersion: apps/v1
kind: Deployment
metadata: {name: ruleout}
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      serviceAccountName: ruleout
      # The Services would otherwise turn up as RULEOUT_* variables, which are settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {}}}
        - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {}}}
      containers:
        - name: ruleout
          image: ruleout
          imagePullPolicy: IfNotPresent
          args: [serve, $(ROLE), --port, "8080"]
          envFrom:
            - configMapRef: {name: ruleout-environment}
          env:
            - {name: ROLE, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/component']"}}}
            - {name: RULEOUT_NATS_URL, valueFrom: {secretKeyRef: {name: ruleout, key: NATS_URL}}}
            - {name: RULEOUT_MONGO_URL, valueFrom: {secretKeyRef: {name: ruleout, key: MONGO_URL}}}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9464}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 10, timeoutSeconds: 8}
          # Patient, since a restart only hands a large incident to the next replica.
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 20, timeoutSeconds: 15, failureThreshold: 6}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/ruleout, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: ruleout-config}}
        - {name: scratch, emptyDir: {sizeLimit: 4Gi}}

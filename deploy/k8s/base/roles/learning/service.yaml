apiVersion: v1
kind: Service
metadata: {name: ruleout}
spec:
  # Not headless: a cluster IP outlives the pods, so agents reconnect after a restart without waiting for DNS.
  selector: {app.kubernetes.io/name: ruleout}
  ports:
    - {name: grpc, port: 7413, targetPort: search}

apiVersion: v1
kind: Service
metadata: {name: ruleout}
spec:
  selector: {app.kubernetes.io/name: ruleout}
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: grpc, port: 7411, targetPort: grpc, appProtocol: kubernetes.io/h2c}

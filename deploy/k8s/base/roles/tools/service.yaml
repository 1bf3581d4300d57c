apiVersion: v1
kind: Service
metadata: {name: ruleout}
spec:
  # A cluster address would tie each agent's one connection to one pod. Given every pod's, agents take them in turn.
  clusterIP: None
  selector: {app.kubernetes.io/name: ruleout}
  ports:
    - {name: grpc, port: 7412, targetPort: tools}

# Nothing reaches the node's disk.
apiVersion: apps/v1
kind: Deployment
metadata: {name: ruleout}
spec:
  template:
    spec:
      volumes:
        - {name: scratch, emptyDir: {medium: Memory, sizeLimit: 512Mi}}

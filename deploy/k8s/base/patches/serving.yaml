# For those that take calls, which go on arriving until every node knows that the pod is ending.
apiVersion: apps/v1
kind: Deployment
metadata: {name: ruleout}
spec:
  template:
    spec:
      containers:
        - name: ruleout
          lifecycle:
            preStop: {sleep: {seconds: 10}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: ruleout-tools
  namespace: ruleout
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::ACCOUNT:role/ruleout-tools
    eks.amazonaws.com/sts-regional-endpoints: "true"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ruleout-tools, namespace: ruleout}
spec:
  template:
    spec:
      containers:
        - name: ruleout
          env:
            # Without its own role, it must fail rather than borrow the node's.
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}

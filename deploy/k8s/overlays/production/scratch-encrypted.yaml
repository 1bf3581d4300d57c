# An upload lies here, not yet redacted, while it is read. The volume goes with its pod.
apiVersion: apps/v1
kind: Deployment
metadata: {name: ruleout}
spec:
  template:
    spec:
      volumes:
        - name: scratch
          emptyDir: null
          ephemeral:
            volumeClaimTemplate:
              spec:
                storageClassName: ruleout-encrypted
                accessModes: [ReadWriteOnce]
                resources: {requests: {storage: 4Gi}}

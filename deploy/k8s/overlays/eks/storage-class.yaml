apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: ruleout-encrypted}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters:
  type: gp3
  encrypted: "true"  # with the account's default key, unless kmsKeyId names another

# Production on Amazon EKS: encrypted EBS volumes, and an IAM role with which `tools` reads CloudWatch Logs.
resources: [../production, storage-class.yaml]

patches:
  - path: role.yaml

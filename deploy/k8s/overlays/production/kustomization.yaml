# For your own NATS, MongoDB and Qdrant, whose addresses are in the Secret `ruleout`.
namespace: ruleout
resources: [../../base]

# Without this line, every role is scaled by CPU and KEDA is not needed.
components: [../../components/keda]

images:
  - {name: ruleout, newName: REGISTRY/ruleout, newTag: 0.1.0}

configMapGenerator:
  - {name: ruleout-config, behavior: replace, files: [ruleout.yaml]}
  - name: ruleout-keda
    options: {annotations: {config.kubernetes.io/local-config: "true"}}
    literals:
      - monitoring=nats-headless.nats.svc:8222
      - account=$G

replacements:
  - source: {name: ruleout-keda, fieldPath: data.monitoring}
    targets: [{select: {kind: ScaledObject}, fieldPaths: [spec.triggers.*.metadata.natsServerMonitoringEndpoint]}]
  - source: {name: ruleout-keda, fieldPath: data.account}
    targets: [{select: {kind: ScaledObject}, fieldPaths: [spec.triggers.*.metadata.account]}]

patches:
  - target: {kind: HorizontalPodAutoscaler, name: ruleout-(api|tools|orchestrator)}
    patch: |
      - {op: replace, path: /spec/minReplicas, value: 2}
  - target: {kind: ScaledObject, name: ruleout-orchestrator}
    patch: |
      - {op: replace, path: /spec/minReplicaCount, value: 2}
  - target: {kind: Deployment, name: ruleout-learning}
    patch: |
      - {op: add, path: /spec/replicas, value: 2}
  # Remove this once a model is configured. Until then the pool has no consumer for KEDA to measure.
  - target: {kind: ScaledObject, name: ruleout-agents-expert}
    patch: |
      - {op: add, path: /metadata/annotations/autoscaling.keda.sh~1paused-replicas, value: "1"}
  - {path: scratch-in-memory.yaml, target: {kind: Deployment}}
  - {path: scratch-encrypted.yaml, target: {kind: Deployment, name: ruleout-api}}

# Scales the workers by the messages that wait for them, in place of CPU. `api` and `tools` keep their autoscalers.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [scaled-objects.yaml]

patches:
  - target: {kind: HorizontalPodAutoscaler, name: ruleout-(orchestrator|scorer|agents-.*)}
    patch: "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: any}, $patch: delete}"
  # Never down to none: a stage's deadline would run while the pod starts.
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/minReplicaCount, value: 1}
      - {op: add, path: /spec/maxReplicaCount, value: 10}
      - {op: add, path: /spec/scaleTargetRef, value: {}}
      - {op: copy, from: /metadata/name, path: /spec/scaleTargetRef/name}

# One of everything, back ends included, for a small cluster.
namespace: ruleout
resources: [../../base]
components: [../../components/backends]

images:
  - {name: ruleout, newName: ruleout, newTag: latest}

patches:
  - target: {kind: HorizontalPodAutoscaler}
    patch: "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: any}, $patch: delete}"
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests, value: {cpu: 50m, memory: 192Mi}}

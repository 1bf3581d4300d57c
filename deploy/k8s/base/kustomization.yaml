namespace: ruleout

resources:
  - namespace.yaml
  - rbac.yaml
  - network-policies.yaml
  - roles/api
  - roles/orchestrator
  - roles/scorer
  - roles/tools
  - roles/learning
  - pools/extractor
  - pools/application
  - pools/database
  - pools/network
  - pools/infrastructure
  - pools/dependencies
  - pools/sre
  - pools/architect
  - pools/reasoner
  - pools/expert

configMapGenerator:
  - name: ruleout-config
    files: [ruleout.yaml]
  - name: ruleout-environment
    literals:
      - RULEOUT_DATA=/tmp/ruleout
      - RULEOUT_TELEMETRY__METRICS_PORT=9464
      - RULEOUT_TELEMETRY__LOG_FORMAT=json
      # Otherwise it starts a thread for each of the node's cores.
      - POLARS_MAX_THREADS=2

# Each workload gets only what it uses.
patches:
  - {path: patches/tools-token.yaml, target: {kind: Deployment, name: ruleout-(tools|learning|agents-.*)}}
  - {path: patches/models.yaml, target: {kind: Deployment, name: ruleout-(api|scorer|agents-expert)}}
  - {path: patches/serving.yaml, target: {kind: Deployment, name: ruleout-(api|tools|learning)}}
  - {path: patches/tables.yaml, target: {kind: Deployment, name: ruleout-(api|tools|agents-.*)}}

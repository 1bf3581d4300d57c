# Each scales the Deployment of its name. A consumer's name is <group>_<topic>_<key>.
apiVersion: v1
kind: List
items:
  - &scaled
    apiVersion: keda.sh/v1alpha1
    kind: ScaledObject
    metadata: {name: ruleout-scorer}
    spec:
      triggers:
        - type: nats-jetstream
          metadata: &lag
            natsServerMonitoringEndpoint: nats-headless.nats.svc:8222
            account: $G
            stream: RULEOUT
            # For each replica, waiting or in hand. One has 16 in hand at most.
            lagThreshold: "12"
            consumer: scorer_scoring_all
  - <<: *scaled
    metadata: {name: ruleout-orchestrator}
    spec:
      triggers:
        - {type: nats-jetstream, metadata: {<<: *lag, consumer: grouping_alerts_all}}
        - {type: nats-jetstream, metadata: {<<: *lag, consumer: orchestrator_requests_all}}
        - {type: nats-jetstream, metadata: {<<: *lag, consumer: orchestrator_observations_all}}
        - {type: nats-jetstream, metadata: {<<: *lag, consumer: orchestrator_disproofs_all}}
  - <<: *scaled
    metadata: {name: ruleout-agents-extractor}
    spec: {triggers: [{type: nats-jetstream, metadata: {<<: *lag, consumer: agents-extractor_tasks_extractor}}]}
  - <<: *scaled
    metadata: {name: ruleout-agents-application}
    spec: {triggers: [{type: nats-jetstream, metadata: {<<: *lag, consumer: agents-application_tasks_application}}]}
  - <<: *scaled
    metadata: {name: ruleout-agents-database}
    spec: {triggers: [{type: nats-jetstream, metadata: {<<: *lag, consumer: agents-database_tasks_database}}]}
  - <<: *scaled
    metadata: {name: ruleout-agents-network}
    spec: {triggers: [{type: nats-jetstream, metadata: {<<: *lag, consumer: agents-network_tasks_network}}]}
  - <<: *scaled
    metadata: {name: ruleout-agents-infrastructure}
    spec: {triggers: [{type: nats-jetstream, metadata: {<<: *lag, consumer: agents-infrastructure_tasks_infrastructure}}]}
  - <<: *scaled
    metadata: {name: ruleout-agents-dependencies}
    spec: {triggers: [{type: nats-jetstream, metadata: {<<: *lag, consumer: agents-dependencies_tasks_dependencies}}]}
  - <<: *scaled
    metadata: {name: ruleout-agents-sre}
    spec: {triggers: [{type: nats-jetstream, metadata: {<<: *lag, consumer: agents-sre_tasks_sre}}]}
  - <<: *scaled
    metadata: {name: ruleout-agents-architect}
    spec: {triggers: [{type: nats-jetstream, metadata: {<<: *lag, consumer: agents-architect_tasks_architect}}]}
  - <<: *scaled
    metadata: {name: ruleout-agents-reasoner}
    spec: {triggers: [{type: nats-jetstream, metadata: {<<: *lag, consumer: agents-reasoner_tasks_reasoner}}]}
  - <<: *scaled
    metadata: {name: ruleout-agents-expert}
    spec: {triggers: [{type: nats-jetstream, metadata: {<<: *lag, consumer: agents-expert_tasks_expert}}]}

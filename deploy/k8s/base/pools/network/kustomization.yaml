resources: [../../pool]
nameSuffix: -network
labels:
  - {pairs: {ruleout/pool: network}, includeSelectors: true}

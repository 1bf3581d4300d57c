resources: [../../pool]
nameSuffix: -database
labels:
  - {pairs: {ruleout/pool: database}, includeSelectors: true}

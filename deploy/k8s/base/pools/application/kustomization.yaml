resources: [../../pool]
nameSuffix: -application
labels:
  - {pairs: {ruleout/pool: application}, includeSelectors: true}

resources: [../../pool]
nameSuffix: -reasoner
labels:
  - {pairs: {ruleout/pool: reasoner}, includeSelectors: true}

resources: [../../pool]
nameSuffix: -infrastructure
labels:
  - {pairs: {ruleout/pool: infrastructure}, includeSelectors: true}

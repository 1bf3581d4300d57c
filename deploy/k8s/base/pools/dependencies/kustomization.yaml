resources: [../../pool]
nameSuffix: -dependencies
labels:
  - {pairs: {ruleout/pool: dependencies}, includeSelectors: true}

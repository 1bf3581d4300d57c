resources: [../../pool]
nameSuffix: -expert
labels:
  - {pairs: {ruleout/pool: expert}, includeSelectors: true}

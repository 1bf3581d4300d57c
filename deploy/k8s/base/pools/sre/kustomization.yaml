resources: [../../pool]
nameSuffix: -sre
labels:
  - {pairs: {ruleout/pool: sre}, includeSelectors: true}

resources: [../../pool]
nameSuffix: -architect
labels:
  - {pairs: {ruleout/pool: architect}, includeSelectors: true}

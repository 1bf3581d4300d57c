resources: [../../pool]
nameSuffix: -extractor
labels:
  - {pairs: {ruleout/pool: extractor}, includeSelectors: true}

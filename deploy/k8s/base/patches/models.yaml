# For those that call language models.
- op: add
  path: /spec/template/spec/containers/0/envFrom/-
  value: {secretRef: {name: ruleout-models, optional: true}}
- {op: add, path: /spec/template/metadata/labels/ruleout~1https, value: "true"}

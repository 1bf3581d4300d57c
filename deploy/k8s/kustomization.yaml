# Ruleout alone, for back ends that you run. docs/deploy.md is the manual, and describes the overlays.
resources: [base]

"""The `ruleout` command, and the composition root of the services."""

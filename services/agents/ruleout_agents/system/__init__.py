"""Model of the monitored system: component names, roles and dependencies."""

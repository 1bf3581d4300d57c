"""Ruleout's own metrics, traces and logs. Recording is a no-op until a server enables `export`."""

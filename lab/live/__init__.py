"""Runs the shop under real monitoring, with Ruleout receiving the alerts."""

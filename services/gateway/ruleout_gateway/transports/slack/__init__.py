"""Inbound Slack events: questions, replies and button clicks in an incident's thread."""

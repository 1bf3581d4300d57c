"""Outbound Slack messages: one thread per investigation, whose first message is edited as it progresses."""

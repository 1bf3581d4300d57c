"""Outbound notifications of verdicts and escalations."""

"""Alerts in webhook bodies, which arrive as requests or as files."""

"""Propose candidate causes, run their checks, and compute score terms and next steps."""

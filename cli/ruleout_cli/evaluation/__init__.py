"""Replay suites of labelled incidents through the services."""

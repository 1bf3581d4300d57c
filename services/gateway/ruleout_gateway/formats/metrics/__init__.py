"""Parsers for metric tables and Prometheus responses."""

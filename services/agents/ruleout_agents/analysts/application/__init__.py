"""Analyzers of errors, latency, crashes, probes and changes."""

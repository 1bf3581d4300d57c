"""Parsing and redaction of Kubernetes objects."""

"""Principals, tokens, the audit log, rate limits, error types and pagination."""

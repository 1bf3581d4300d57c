"""Inbound interfaces. Each decodes a request, calls a use case and encodes the response."""

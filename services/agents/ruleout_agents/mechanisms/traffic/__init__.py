"""Mechanisms in which load exceeds capacity."""

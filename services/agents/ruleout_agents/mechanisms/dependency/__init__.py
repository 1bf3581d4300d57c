"""Mechanisms in which a dependency is unavailable, slow or rejecting requests."""

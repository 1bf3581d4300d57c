"""Mechanisms in which a component is misconfigured."""

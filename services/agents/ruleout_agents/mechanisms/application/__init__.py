"""Mechanisms in which a component's own code is at fault."""

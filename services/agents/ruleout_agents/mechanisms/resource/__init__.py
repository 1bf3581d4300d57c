"""Mechanisms in which a component exhausts a resource."""

"""Analyzers of resources, restarts, nodes, scheduling, images and volumes."""

"""Qdrant adapters for the cluster mode."""

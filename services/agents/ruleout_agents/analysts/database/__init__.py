"""Analyzers of data stores: locks, rejected writes and rejected connections."""

"""Analyzers of the addresses and credentials that clients use."""

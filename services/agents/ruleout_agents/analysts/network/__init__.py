"""Analyzers of traffic, DNS, Services, network policies and certificates."""

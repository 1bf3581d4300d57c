"""Analyzers and reporting code shared by the domain analysts."""

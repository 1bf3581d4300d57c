"""Adapters that store plain files in the data directory."""

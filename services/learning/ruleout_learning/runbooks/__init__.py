"""Indexing and search of runbooks and post-mortems."""

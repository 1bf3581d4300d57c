"""Derive lessons from feedback, and search lessons and runbooks for new incidents."""

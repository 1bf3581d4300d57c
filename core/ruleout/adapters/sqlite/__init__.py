"""SQLite adapters for the one-process mode."""

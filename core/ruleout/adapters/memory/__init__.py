"""In-process adapters for the one-process mode."""

"""Build and validate the verdict."""

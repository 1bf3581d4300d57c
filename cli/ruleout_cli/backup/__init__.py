"""The backup file format, and the transformations that a restore applies."""

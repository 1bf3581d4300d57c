"""The domain model of an investigation, as immutable values."""

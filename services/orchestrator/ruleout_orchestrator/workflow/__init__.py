"""The pure state machine of an investigation, and its projection to a result."""

"""The language-model client, and validation of model output."""

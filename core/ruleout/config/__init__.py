"""All settings, one module per section."""

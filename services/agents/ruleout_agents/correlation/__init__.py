"""Build and cache the findings index, and apply rules that span several domains."""

"""Build the span table and compute durations from traces."""

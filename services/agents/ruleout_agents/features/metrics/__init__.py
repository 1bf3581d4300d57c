"""Build and classify the matrix of metric series."""

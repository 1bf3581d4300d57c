"""Groups alerts into incidents and opens an investigation for each."""

"""Statistical change detection on arrays, independent of the data kind."""

"""One module per webhook sender. It exports `RECEIVER`, and its name is the `source` in the URL."""

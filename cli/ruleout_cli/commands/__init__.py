"""Each command parses its options, calls the client and prints. `main` imports only the one that runs."""

"""Assembles and runs the HTTP and gRPC servers."""

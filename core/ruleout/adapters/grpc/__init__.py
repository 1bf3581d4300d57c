"""gRPC adapters for calls between processes."""

"""NATS JetStream adapters for the cluster mode."""

"""The Kubernetes object graph, and shared queries on objects, Events and pod logs."""

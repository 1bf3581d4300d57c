"""The event handler, outbox relay, retention job and metrics."""

"""The REST routes and server-sent events."""

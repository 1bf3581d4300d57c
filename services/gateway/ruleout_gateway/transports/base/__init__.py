"""Authentication middleware, error mapping and page paths that the transports share."""

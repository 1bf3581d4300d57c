"""Base classes, the HTTP client, the request policy and query builders that providers share."""

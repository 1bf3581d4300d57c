"""The gateway service: transports, use cases, reports, notifications and data sources."""

"""Inbound webhooks. Each sender is one module in `receivers`; the modules here are shared by them."""

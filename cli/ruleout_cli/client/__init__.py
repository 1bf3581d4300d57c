"""Reach the application in this process, or on a server through the REST API."""

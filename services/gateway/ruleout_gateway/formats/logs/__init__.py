"""Parsers for log text."""

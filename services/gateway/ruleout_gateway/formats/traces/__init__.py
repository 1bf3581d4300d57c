"""Parsers for trace exports."""

"""Parsers for CSV, Parquet and JSON tables."""

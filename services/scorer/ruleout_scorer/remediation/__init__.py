"""Audit the fixes that models suggest."""

"""Fetch incident data and extract features from it."""

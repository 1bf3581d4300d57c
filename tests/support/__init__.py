"""Builders, fakes and drivers shared by the unit and integration tests."""

"""Feedback, the lessons derived from it, and accuracy statistics."""

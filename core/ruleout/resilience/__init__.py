"""Concurrency and fault-tolerance primitives that services share."""

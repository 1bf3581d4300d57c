"""Protocols for the infrastructure that services depend on. Each port has one contract and several adapters."""

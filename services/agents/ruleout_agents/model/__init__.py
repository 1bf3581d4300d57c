"""Data types shared by all agents: measurements, findings, the call graph and mechanisms."""

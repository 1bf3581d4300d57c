"""A sample shop of real processes, with fault injection and an incident recorder."""

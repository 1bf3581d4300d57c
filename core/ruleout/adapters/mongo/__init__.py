"""MongoDB adapters for the cluster mode."""

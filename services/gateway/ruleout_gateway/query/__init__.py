"""The implementation of the tools port: query routing, the result store and snapshots."""

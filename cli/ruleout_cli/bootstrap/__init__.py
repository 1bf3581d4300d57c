"""Composition root: the container, the roles, storage and the process lifecycle."""

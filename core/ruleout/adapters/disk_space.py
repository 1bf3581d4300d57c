"""The free disk space that both stores require in order to report that they are ready."""

from ruleout.errors import UnavailableError

MIN_FREE_MEBIBYTES = 16
"""A full disk often has a few blocks left, which suffice for a probe but not for an investigation."""


def require_free_space(store_name: str, free_bytes: float) -> None:
    """Raise UnavailableError, naming `store_name`, if `free_bytes` is below the minimum."""
    if free_bytes < MIN_FREE_MEBIBYTES * 2**20:
        raise UnavailableError(f"{store_name}: less than {MIN_FREE_MEBIBYTES} MiB of disk space is free")

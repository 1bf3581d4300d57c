"""Errors classified by remedy: correcting the input, or retrying later."""


class InputError(Exception):
    """Invalid input. The message is one line that names the file or value, and the cause."""


class UnavailableError(Exception):
    """The store, the bus or another service is temporarily unavailable. The same call may succeed later."""


class CallFailedError(UnavailableError):
    """Another role was reachable, but rejected the call or failed on it. Waiting alone is unlikely to help."""

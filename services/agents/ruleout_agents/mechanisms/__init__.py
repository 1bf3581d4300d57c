"""Failure mechanisms. Each is one module, `<category>/<id>.py`, that exports `MECHANISM`."""

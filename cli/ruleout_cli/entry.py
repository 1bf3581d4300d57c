"""Process entry point of the command."""

import atexit
import gc
import os
import sys
from contextlib import suppress

from ruleout_cli.main import main

GC_THRESHOLD = 50_000
"""Allocations between collections. At the default of 700, imports and parsing spend much of their time collecting."""
FIRST_GC_THRESHOLD = 500_000
"""Allocations before the first collection. Imports allocate fewer, and leave almost no garbage."""


def run() -> None:
    # The matrices are too small for BLAS threads, which busy-wait after NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(FIRST_GC_THRESHOLD)
    gc.callbacks.append(lambda _phase, _info: gc.set_threshold(GC_THRESHOLD))
    try:
        main()
    except SystemExit as system_exit:
        if isinstance(system_exit.code, int):
            atexit.register(_skip_finalization, system_exit.code)
        raise


def _skip_finalization(code: int) -> None:
    """Exit with `code` without interpreter finalization, since all resources are closed by now.

    Module teardown takes 0.1 s, and the MongoDB driver waits another 0.5 s for a sleeping thread.
    """
    # If a stream is full or was never open, fall back to normal finalization.
    with suppress(OSError, AttributeError):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
